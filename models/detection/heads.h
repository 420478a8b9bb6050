// Faster R-CNN's RPN and RoI heads. kernels/detection/boxes/boxes.h documents their output layouts.
#pragma once

#include "autograd/ops.h"
#include "nn/layers.h"

namespace impasto {

/// The two output layers of a head: one logit per anchor shape or class, and four deltas per box. They run as one
/// convolution, with out_channels padded to a multiple of 16 for the libraries.
class BoxPredictor : public Module {
 public:
  /// `options` describes the logit layer, whose state dict key is `name`.
  BoxPredictor(const std::string& name, const ConvOptions& options, int box_count);

  ConvWeights get_effective_weights() const;
  /// Maps {row_count, 1, 1, in_channels} to {row_count, out_channels}, in float32.
  Variable operator()(const Variable& hidden) const;

 private:
  const Conv2d &logits_, &deltas_;
};

/// The region proposal network's head: predicts an objectness logit and box deltas for each anchor.
class RpnHead : public Module {
 public:
  explicit RpnHead(int width);

  /// Returns an output map for each pyramid level, without gradient tracking.
  std::vector<Tensor> forward_dense(const Levels& levels) const;
  /// Returns one output row for the location of each of `anchor_indices`. The loss uses a few hundred of about 100,000
  /// anchors, so rerunning the head on them is far cheaper than a backward pass through forward_dense().
  Variable forward_sampled(const Levels& levels, const Tensor& anchor_indices) const;

 private:
  const FusedConv2d& hidden_;
  const BoxPredictor& predictor_;
};

/// Predicts class logits and box deltas for each RoI.
class RoiHead : public Module {
 public:
  struct Config {
    int in_channels, width;
    int class_count;  ///< Includes the background class.
    int box_count;    ///< `class_count` for a box per class, or 1 for a class-agnostic box.
    kernels::RoiAlignConfig roi_align;
  };

  explicit RoiHead(const Config& config);

  /// Returns one output row for each slot of `rois`.
  Variable operator()(const Levels& levels, const Tensor& rois) const;
  /// The same from the result of roi_align().
  Variable forward_crops(const Variable& crops) const;

  const Config config;

 private:
  // Not Linear: a convolution reads the NHWC crops without a permute, and keeps these large weights packed when frozen.
  const FusedConv2d &fc6_, &fc7_;
  const BoxPredictor& predictor_;
};

}  // namespace impasto
