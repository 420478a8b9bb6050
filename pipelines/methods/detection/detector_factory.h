// Constructs the detector that a recipe describes, with its initial weights.
#pragma once

#include "pipelines/inference/trained_detector.h"
#include "pipelines/training/adapt_job.h"

namespace impasto {

struct DetectorSetup {
  Detector* network;
  std::shared_ptr<FrozenBackbone> frozen_backbone;  ///< Null if `network` includes its backbone.
  ResizePolicy resize_policy;
  std::vector<ParameterGroup> parameter_groups;
  int patch_size = 0;              ///< 0 for a convolutional backbone.
  bool has_trained_heads = false;  ///< Whether a ViT's heads start from another detector's.
};

/// Returns the keys that add_detector() reads.
RecipeSchema make_detector_schema();

/// Adds the network to `parent`. For a ViT, also changes the recipe's defaults for the optimizer.
DetectorSetup add_detector(Module& parent, const AdaptJob& job);

}  // namespace impasto
