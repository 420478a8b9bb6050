#pragma once

#include "base/observer.h"
#include "pipelines/tagging/labeled_images.h"
#include "pipelines/tagging/tagging_head.h"

namespace impasto {

/// {class_count, width} weights on centered embeddings, to add to a head's logits and presence logits.
struct LogisticResidual {
  Matrix class_weight, presence_weight;
};

struct LogisticResidualOptions {
  float regularization = 0;
  /// Images on which no probability is wrong by this much are left out.
  float min_error = 0;
};

/// Fits what `head` gets wrong on `images`, by logistic regression with its outputs as offsets. `precision` is the
/// inverse of the embeddings' covariance, in whose metric the weights are regularized.
LogisticResidual fit_logistic_residual(const TaggingHead& head, const LabeledImages& images, const Row& center,
                                       const Matrix& precision, const LogisticResidualOptions& options,
                                       Observer& observer);

}  // namespace impasto
