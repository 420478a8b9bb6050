#pragma once

#include <cstdint>
#include <string_view>

namespace impasto {

/// Receives progress and diagnostics from a long-running job. The default implementation ignores them. Methods may be
/// called from several threads.
class Observer {
 public:
  virtual ~Observer() = default;
  /// `done` of `total` units of `task` are complete. `detail` is a short status text, such as the current loss.
  virtual void progress(std::string_view /*task*/, int64_t /*done*/, int64_t /*total*/, std::string_view /*detail*/) {}
  /// Reports a non-fatal message for the user.
  virtual void note(std::string_view /*message*/) {}
  /// Reports a skipped file. `message` names the file and the reason.
  virtual void skipped(std::string_view /*message*/) {}
  /// Receives each line that training appends to metrics.jsonl: a JSON object of `step`, `seconds` and the metrics.
  virtual void metrics(std::string_view /*json*/) {}
};

}  // namespace impasto
