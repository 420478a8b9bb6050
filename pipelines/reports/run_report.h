// A run's report.html: training curves, the recipe, stylized examples, and metrics on each evaluated dataset.
#pragma once

#include <optional>
#include <vector>

#include "data/dataset.h"
#include "nn/serialization/model_file.h"
#include "pipelines/reports/style_example.h"

namespace impasto {

struct EvaluationRecord;

inline constexpr const char* kReportName = "report.html";

/// How a classifier tags the art that it was adapted to.
struct TaggingSummary {
  static constexpr size_t kExampleCount = 6;

  struct Class {
    int64_t labeled_count = 0;     ///< Labeled images of the class, including corrections.
    int64_t tagged_count = 0;      ///< Artworks that get its tag.
    std::vector<Sample> examples;  ///< Up to kExampleCount of those, most confident first.
  };

  int64_t art_count = 0, untagged_count = 0;
  std::vector<Class> classes;  ///< One per class of the model.
};

/// Writes the report of a run in progress, from its config.toml and metrics.jsonl. The page reloads itself until
/// write_run_report() replaces it. Call it on the root rank.
void write_live_report(const fs::path& run_directory, int64_t completed_step_count, int64_t total_step_count);

/// Writes the report of a run that has just finished training.
void write_run_report(const fs::path& run_directory, const ModelFile& model, const std::vector<StyleExample>& examples,
                      const std::optional<TaggingSummary>& tagging = {});

/// Returns the directory of the run that produced `model`, if the model file is in one.
std::optional<fs::path> find_run_directory(const ModelFile& model);

/// Adds `evaluation` to the report in find_run_directory(model), creating it if needed. Waits for the directory lock.
void add_to_run_report(const ModelFile& model, const EvaluationRecord& evaluation);

/// Writes a report that contains only `evaluation`. `title` names what was evaluated.
void write_evaluation_report(const fs::path& path, const std::string& title, const EvaluationRecord& evaluation);

}  // namespace impasto
