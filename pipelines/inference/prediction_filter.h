#pragma once

#include "pipelines/common/class_list.h"
#include "pipelines/inference/classifier_outputs.h"
#include "pipelines/inference/prediction.h"

namespace impasto {

/// The classes or boxes of an image that an output may need, best first. The journal stores these.
struct Candidates {
  std::vector<Detection> detections;
  float uncertainty = 0;
};

/// Applies PredictOptions to a model's outputs. It is the one place that decides which tags and boxes an image gets.
class PredictionFilter {
 public:
  /// These throw UsageError if an option is out of range or names an unknown class.
  static PredictionFilter for_tags(const PredictOptions& options, const ClassList& classes, ClassifierOutputs outputs);
  static PredictionFilter for_boxes(const PredictOptions& options, const ClassList& classes, float default_threshold);

  float threshold() const { return threshold_; }
  bool keeps(int label) const { return is_kept_.at(label); }
  /// Returns one line per setting. Filters with equal settings give equal results.
  const std::string& settings() const { return settings_; }

  Candidates rank(const ClassScores& scores) const;
  ImagePrediction apply(const Candidates& candidates) const;

 private:
  PredictionFilter(const PredictOptions& options, const ClassList& classes, float default_threshold);

  float threshold_;
  size_t max_count_;
  std::vector<bool> is_kept_;
  /// Whether only the model's best class can be accepted, so that dropping it does not promote the runner-up.
  bool accepts_only_best_ = false;
  std::string settings_;
};

}  // namespace impasto
