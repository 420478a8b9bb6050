#pragma once

#include "pipelines/analysis/matrix.h"

namespace impasto {

/// A bias of a name's logit makes its class too large or too small. This computes biases that even out the classes' log
/// sizes, but only by the fraction of their variance that such a bias can explain. So it leaves art alone that is very
/// imbalanced, or whose classes are unambiguous.
class ClassBalancer {
 public:
  /// `memberships` and `choices` are {image_count, class_count}: the probabilities before adaptation, with and without
  /// the background. `name_bias` is the assumed standard deviation of the names' biases, in logits.
  ClassBalancer(const Matrix& memberships, const Matrix& choices, const Eigen::VectorXf& support, float name_bias);

  /// Takes a step from the current class sizes, and returns the biases.
  const Eigen::VectorXf& update_biases(const Eigen::VectorXf& counts, const Eigen::VectorXf& support);

 private:
  float fraction_;
  Eigen::VectorXf target_deviations_, biases_;
};

}  // namespace impasto
