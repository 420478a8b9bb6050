// Precision, recall and average precision of image-level tags. A metric whose denominator is 0 is NaN.
#pragma once

#include <vector>

#include "data/box.h"

namespace impasto {

struct TagCounts {
  int64_t labeled_count = 0, tagged_count = 0, correct_count = 0;

  double precision() const { return static_cast<double>(correct_count) / static_cast<double>(tagged_count); }
  double recall() const { return static_cast<double>(correct_count) / static_cast<double>(labeled_count); }
};

struct ClassTagMetrics {
  int label;
  TagCounts counts;
  double ap = 0;  ///< Not interpolated, as in scikit-learn. It does not depend on the threshold.
};

struct TagMetrics {
  int64_t image_count = 0;
  std::vector<ClassTagMetrics> classes;  ///< Those that the dataset covers, by ascending label.

  /// Gives the micro-averaged precision and recall.
  TagCounts sum_counts() const;
  /// Over the classes that have a labeled image.
  double mean_ap() const;
};

class TagEvaluator {
 public:
  /// Only `covered_labels` are scored, since a dataset says nothing about other classes. Negative ones are ignored.
  explicit TagEvaluator(const std::vector<int>& covered_labels);

  /// `confidences` has one value for each of the model's classes.
  void add(const std::vector<int>& true_labels, const std::vector<Detection>& tags,
           const std::vector<float>& confidences);
  TagMetrics finish();

 private:
  struct Confidences {
    std::vector<float> positives, negatives;
  };

  TagMetrics metrics_;
  std::vector<Confidences> confidences_;  ///< For each of `metrics_.classes`.
};

}  // namespace impasto
