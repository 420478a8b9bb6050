#pragma once

#include "models/detection/detector.h"
#include "models/detection/heads.h"

namespace impasto {

/// Faster R-CNN's first stage, the RPN: scores and regresses anchors on each pyramid level, and keeps the best boxes.
/// `input_shape` is that of the padded images.
class RegionProposalNetwork : public Module {
 public:
  struct TrainingOutput {
    Variable objectness_loss, box_loss;
    kernels::Samples anchors;  ///< The samples that the losses were computed on.
    /// The proposals, followed by the ground truth boxes, so that the RoI head has positives from the first step.
    Tensor candidates;
  };

  /// `options` must outlive this object.
  RegionProposalNetwork(const DetectorOptions& options, const kernels::MatcherConfig& matcher);

  TrainingOutput compute_losses(const Levels& levels, const Shape& input_shape, const Tensor& image_sizes,
                                const kernels::GroundTruth& ground_truth, const Tensor& rng_state) const;
  /// Returns {batch_size, options.proposal_count, 4}.
  Tensor propose(const Levels& levels, const Shape& input_shape, const Tensor& image_sizes) const;

  Tensor make_anchors(const Levels& levels, const Shape& input_shape) const;
  static kernels::NmsConfig get_nms_config(int proposal_count) {
    return {.capacity = proposal_count, .iou_threshold = 0.7F, .min_size = 1e-3F};
  }

  const RpnHead& head;

 private:
  Tensor select_proposals(const Levels& levels, const Tensor& anchors, const Tensor& image_sizes, int count) const;

  const DetectorOptions& options_;
  const kernels::MatcherConfig matcher_;
};

/// Matches `candidates` to the ground truth, and samples those to train on.
kernels::Samples match_and_sample(const Tensor& candidates, const kernels::GroundTruth& ground_truth,
                                  const kernels::MatcherConfig& matcher, const kernels::BoxSamplerConfig& sampler,
                                  const Tensor& rng_state);

}  // namespace impasto
