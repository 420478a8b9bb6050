#pragma once

#include "models/detection/region_proposal_network.h"
#include "models/detection/token_encoder.h"
#include "models/detection/token_pyramid.h"

namespace impasto {

/// Faster R-CNN on a vision transformer, with small heads that learn from few images. Its RoI head regresses one box
/// for all classes, scores by IoU, and runs twice: the second pass rescores and refines the boxes of the first.
class VitDetector : public Detector {
 public:
  /// The RoI head sees a margin around each box, since an edge is visible only from both sides.
  static constexpr float kRoiScale = 1.25F;

  /// Returns the options that suit a ViT with this patch size.
  static DetectorOptions get_default_options(int patch_size);

  /// Without `includes_backbone`, the module has only the heads, and its input is a TokenEncoder's output.
  VitDetector(const DetectorOptions& detector_options, const BackboneConfig& config, bool includes_backbone);

  DetectorLosses compute_losses(const Variable& input, const Tensor& image_sizes,
                                const kernels::GroundTruth& ground_truth, const Tensor& rng_state) const override;

  /// Returns all parameters but the backbone's.
  std::vector<Variable*> get_head_parameters() const;
  /// Loads the heads from `tensors`. For each class, `source_labels` has its label in them, or -1 to keep the values
  /// that the class has now.
  void load_heads(TensorMap tensors, const std::vector<int>& source_labels, Device device);

  /// The input's height and width in pixels must be multiples of this.
  int get_size_divisor() const { return TokenPyramid::kSizeDivisor * patch_size; }
  /// How `token_classifier` averages the tokens in a box.
  kernels::RoiAlignConfig get_token_pooling() const { return {1, 4, patch_size, true}; }

  const BackboneConfig backbone_config;
  const int patch_size, token_channels;
  TokenEncoder* const backbone;  ///< Null without `includes_backbone`.
  const TokenPyramid& pyramid;
  const RegionProposalNetwork& rpn;
  const RoiHead& roi_head;
  /// A linear probe on each box's mean token, added to the RoI head's logits. It learns a class from few examples.
  const Linear& token_classifier;

 private:
  /// Each is {batch_size, capacity, ...}.
  struct RoiOutputs {
    Variable logits, deltas;
  };

  RoiPredictions predict_rois(const Variable& input, const Tensor& image_sizes) const override;
  Variable get_tokens(const Variable& input) const { return backbone != nullptr ? (*backbone)(input) : input; }
  Shape get_image_shape(const Variable& tokens) const;
  RoiOutputs run_roi_head(const Variable& tokens, const Variable& roi_map, const Tensor& rois) const;
};

}  // namespace impasto
