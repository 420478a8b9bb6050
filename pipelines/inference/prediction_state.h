#pragma once

#include "pipelines/common/output_directory.h"
#include "pipelines/inference/predict_job.h"

namespace impasto {

/// The hidden state directory next to a predictions file, or in a directory of sidecars. It identifies the job that
/// produced the file and holds its journal. This class locks it against other processes, and rejects any job that would
/// overwrite earlier results or mix the results of two jobs.
class PredictionState {
 public:
  /// `job` must outlive this object. `settings` has a line for each thing that must not change when it resumes.
  PredictionState(const PredictJob& job, const std::string& settings);

  /// Returns the settings of the job that `job` resumes, or an empty string.
  static std::string read_resumed_settings(const PredictJob& job);

  const fs::path& path() const { return path_; }
  fs::path journal_path() const { return path_ / "answers"; }
  /// The temporary path for the predictions, which publish() renames to the job's output.
  fs::path staged_path() const { return path_ / ("output" + job_.output.extension().string()); }

  /// Moves the staged file, if the format has one, to the output, and marks the job as finished.
  void publish() const;

 private:
  void start_job(const std::string& settings) const;
  void register_extra_outputs() const;

  const PredictJob& job_;
  fs::path path_;
  DirectoryLock lock_;
};

}  // namespace impasto
