#pragma once

#include "autograd/ops.h"
#include "kernels/detection/boxes/boxes.h"
#include "models/preprocessing.h"
#include "nn/module.h"

namespace impasto {

/// The defaults are torchvision's. Counts are per image.
struct DetectorOptions {
  std::string architecture = "resnet50";
  int class_count = 1;  ///< Excludes the background class.
  int pyramid_width = 256;
  int head_width = 1024;
  int min_anchor_size = 32;
  int training_proposal_count = 2000;
  int sampled_anchor_count = 256;
  int sampled_roi_count = 512;
  int proposal_count = 1000;
  int max_detection_count = 100;
  float iou_threshold = 0.5F;  ///< The threshold of per-class NMS on the final detections.
  float token_dropout = 0;     ///< VitDetector only: the fraction of an image's token channels that training zeroes.
};

struct DetectorLosses {
  Variable objectness, rpn_box, classification, roi_box;
  kernels::Samples anchors, rois;  ///< The samples that the losses were computed on.
  kernels::Samples refined_rois;   ///< VitDetector only: those of the RoI head's second pass.

  Variable sum() const { return objectness + rpn_box + classification + roi_box; }
};

/// A Faster R-CNN (Ren, He, Girshick and Sun, 2015): FasterRcnn on a convolutional backbone, or VitDetector.
///
/// `input` is a batch of normalized images, zero-padded at the bottom and right, or the token maps of one.
/// `image_sizes` is float32 {batch_size, 2}: each image's unpadded height and width in pixels.
class Detector : public Module {
 public:
  /// torchvision's default, which evaluation expects.
  static constexpr float kScoreThreshold = 0.05F;
  static constexpr kernels::BoxCoder kRoiCoder{.center_weight = 10, .size_weight = 5};

  /// `rng_state` is int32 {seed, step}.
  virtual DetectorLosses compute_losses(const Variable& input, const Tensor& image_sizes,
                                        const kernels::GroundTruth& ground_truth, const Tensor& rng_state) const = 0;
  /// Drops boxes with a score <= `score_threshold`.
  kernels::Detections detect(const Variable& input, const Tensor& image_sizes,
                             float score_threshold = kScoreThreshold) const;

  kernels::NmsConfig get_nms_config() const {
    return {.capacity = options.max_detection_count, .iou_threshold = options.iou_threshold, .min_size = 1e-2F};
  }

  const DetectorOptions options;
  Preprocessing preprocessing;

 protected:
  struct RoiPredictions {
    Tensor rois;
    Tensor outputs;  ///< One row per RoI, as kernels::postprocess_detections() takes them.
  };

  Detector(DetectorOptions options, const Preprocessing& preprocessing)
      : options(std::move(options)), preprocessing(preprocessing) {}

  virtual RoiPredictions predict_rois(const Variable& input, const Tensor& image_sizes) const = 0;
};

}  // namespace impasto
