#pragma once

#include "pipelines/tagging/fit.h"
#include "pipelines/tagging/labeled_images.h"

namespace impasto {

struct AdaptationData {
  LabeledImages photos, corrections;
  Matrix unlabeled_art;          ///< L2-normalized.
  Eigen::VectorXf name_weights;  ///< See ClassDiagnostics.
};

/// Adds the evidence of the images to a head that has only terms.
TaggingHead adapt_tagging_head(const TaggingHead& head, const AdaptationData& data, const TaggingConfig& config,
                               Observer& observer);

}  // namespace impasto
