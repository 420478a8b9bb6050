#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/summary.h"
#include "cli/terminal.h"
#include "pipelines/common/runtime.h"

namespace impasto::python {

namespace nb = nanobind;

/// The options that all commands share, and where a job's progress and metrics go.
struct Job {
  using Function = std::function<void(const Runtime&, Observer&)>;

  /// Runs `function` as a Call.
  void run(const Function& function);
  /// The same for a command. Returns the JSON object that --json prints.
  std::string run_command(const std::function<cli::Summary(const Runtime&, Observer&)>& command);

  std::string device, precision;
  std::optional<int> thread_count;
  bool is_deterministic;
  cli::Terminal::Style style;
  nb::callable write;                      ///< Takes the text to print.
  std::optional<nb::callable> on_metrics;  ///< Takes a line of metrics.jsonl.
  std::vector<std::string> skip_messages;  ///< Set by run().
};

}  // namespace impasto::python
