#pragma once

#include <memory>
#include <span>

#include "data/dataset.h"
#include "nn/serialization/model_file.h"
#include "pipelines/common/runtime.h"
#include "pipelines/inference/prediction_filter.h"

namespace impasto {

class TrainedClassifier;
class TrainedDetector;

/// Reads a model file, the one in a run directory, or the built-in detector if `name` is "built-in".
ModelFile read_model(const fs::path& name);

/// Runs any classifier or detector, and gives the tags or boxes that `impasto predict` writes to a CSV file.
class Predictor {
 public:
  using ResultCallback = std::function<void(size_t sample_index, const ImagePrediction&)>;

  /// If not empty, `backbone` is the hub name or directory of the frozen transformer that `file` refers to.
  Predictor(const ModelFile& file, const Runtime& runtime, Observer& observer, const std::string& backbone = "");
  ~Predictor();

  const ClassList& classes() const { return classes_; }
  bool has_boxes() const { return detector_ != nullptr; }

  /// Calls `on_result` for each readable file, in order, on the calling thread, and reports the others to `observer`.
  /// Under MPI the ranks share the work, and each receives every result.
  void predict(std::span<const Sample> samples, const PredictOptions& options, const ResultCallback& on_result,
               Observer& observer) const;
  /// The same for decoded images of any size.
  std::vector<ImagePrediction> predict(std::span<const Image> images, const PredictOptions& options) const;

  // The parts of predict(), for a job that stores the candidates and filters them for each of its outputs.
  PredictionFilter make_filter(const PredictOptions& options) const;
  void compute_candidates(std::span<const Sample> samples, const PredictionFilter& filter,
                          const std::function<void(size_t, const Candidates&)>& on_result, Observer& observer) const;
  /// Exactly one of these is not null.
  const TrainedClassifier* classifier() const { return classifier_.get(); }
  const TrainedDetector* detector() const { return detector_.get(); }

 private:
  TrainedDetector make_detector(const PredictionFilter& filter) const;

  ClassList classes_;
  float default_box_threshold_;
  std::unique_ptr<const TrainedClassifier> classifier_;
  std::unique_ptr<const TrainedDetector> detector_;
};

}  // namespace impasto
