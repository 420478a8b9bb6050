#pragma once

#include "models/detection/feature_pyramid.h"
#include "models/detection/region_proposal_network.h"

namespace impasto {

/// Faster R-CNN with an FPN, matching torchvision's implementation and state dict keys. The input's height and width
/// are multiples of 32.
class FasterRcnn : public Detector {
 public:
  explicit FasterRcnn(const DetectorOptions& detector_options);

  /// Batch norms stay in evaluation mode, like torchvision's FrozenBatchNorm2d: a detector's batches are too small.
  void train(bool mode = true) override;

  DetectorLosses compute_losses(const Variable& images, const Tensor& image_sizes,
                                const kernels::GroundTruth& ground_truth, const Tensor& rng_state) const override;

  /// Returns the parameters of the FPN, the heads and the backbone's last `stage_count` stages, where the stem
  /// counts as one. Batch norm parameters are always excluded.
  std::vector<Variable*> get_trainable_parameters(int stage_count) const;

  FeaturePyramid& backbone;
  const RegionProposalNetwork& rpn;
  const RoiHead& roi_head;

 private:
  RoiPredictions predict_rois(const Variable& images, const Tensor& image_sizes) const override;
};

}  // namespace impasto
