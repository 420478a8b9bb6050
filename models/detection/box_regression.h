// Box arithmetic and IoU-based losses, composed from the general ops. Boxes are float32 {batch_size, capacity, 4}
// corners, and deltas have the same shape, in Detector::kRoiCoder's encoding.
#pragma once

#include "models/detection/detector.h"

namespace impasto {

/// Applies `deltas` to `boxes`, and clips the result to the images. An unused slot stays one.
Tensor apply_deltas(const Tensor& boxes, const Tensor& deltas, const Tensor& image_sizes);

/// Scales each box about its center.
Tensor scale_boxes(const Tensor& boxes, float factor);

/// The weighted sum, over the positive `rois`, of 1 - GIoU (Rezatofighi et al., 2019) between the box that `deltas`
/// predict and the ground truth.
Variable giou_loss(const Variable& deltas, const kernels::Samples& rois);

/// Softmax cross-entropy with soft labels: a positive's class has a probability that rises linearly with the RoI's IoU,
/// from 0 at `min_iou` to 1 at `max_iou`, and the background has the rest. So a tight box outscores a loose one.
/// `logits` is {batch_size, capacity, class_count + 1}.
Variable iou_aware_class_loss(const Variable& logits, const kernels::Samples& rois, float min_iou, float max_iou);

}  // namespace impasto
