#include "models/detection/box_regression.h"

namespace impasto {
namespace {

/// Each member is {batch_size, capacity, 2}: x and y.
struct Corners {
  static Corners from_boxes(const Variable& boxes) { return {narrow(boxes, -1, 0, 2), narrow(boxes, -1, 2, 2)}; }
  static Corners from_center(const Variable& center, const Variable& size) {
    const Variable half_size = 0.5F * size;
    return {center - half_size, center + half_size};
  }

  Variable get_center() const { return 0.5F * (low + high); }
  Variable get_size() const { return high - low; }
  Tensor to_boxes() const { return concat({low, high}, -1).value(); }

  Variable low, high;
};

/// Returns the box that `deltas` make of the unit square at the origin. Moving or stretching two boxes together does
/// not change their IoU, so the losses need no pixel coordinates.
Corners decode_on_unit_box(const Variable& deltas) {
  const float max_log_scale = std::log(1000.0F / 16);  // As in kernels::BoxCoder.
  const Variable log_scale = narrow(deltas, -1, 2, 2) / Detector::kRoiCoder.size_weight;
  return Corners::from_center(narrow(deltas, -1, 0, 2) / Detector::kRoiCoder.center_weight,
                              exp(clamp(log_scale, -INFINITY, max_log_scale)));
}

Variable compute_area(const Variable& size) { return narrow(size, -1, 0, 1) * narrow(size, -1, 1, 1); }

/// Each member is {batch_size, capacity, 1}.
struct Overlap {
  Overlap(const Corners& a, const Corners& b)
      : intersection_area(compute_area(relu(minimum(a.high, b.high) - maximum(a.low, b.low)))),
        union_area(compute_area(a.get_size()) + compute_area(b.get_size()) - intersection_area) {}

  Variable get_iou() const { return intersection_area / union_area; }

  Variable intersection_area, union_area;
};

/// From {batch_size, capacity} to {batch_size, capacity, 1}.
Tensor to_column(const Tensor& values) { return values.reshape({values.size(0), values.size(1), 1}); }

Tensor get_positive_mask(const kernels::Samples& rois) { return greater(cast(to_column(rois.labels), DType::f32), 0); }

}  // namespace

Tensor apply_deltas(const Tensor& boxes, const Tensor& deltas, const Tensor& image_sizes) {
  const Corners source = Corners::from_boxes(boxes), relative = decode_on_unit_box(deltas);
  const Variable center = source.get_center(), size = source.get_size();
  const Variable sizes = image_sizes.reshape({image_sizes.size(0), 1, 2});
  const Variable limits = concat({narrow(sizes, -1, 1, 1), narrow(sizes, -1, 0, 1)}, -1);
  const auto to_pixels = [&](const Variable& corner) { return minimum(relu(center + corner * size), limits); };
  return Corners{to_pixels(relative.low), to_pixels(relative.high)}.to_boxes();
}

Tensor scale_boxes(const Tensor& boxes, float factor) {
  const Corners source = Corners::from_boxes(boxes);
  return Corners::from_center(source.get_center(), factor * source.get_size()).to_boxes();
}

Variable giou_loss(const Variable& deltas, const kernels::Samples& rois) {
  const Corners predicted = decode_on_unit_box(deltas), target = decode_on_unit_box(rois.deltas);
  const Overlap overlap(predicted, target);
  const Variable hull_area = compute_area(maximum(predicted.high, target.high) - minimum(predicted.low, target.low));
  const Variable losses = 2.0F - overlap.get_iou() - overlap.union_area / hull_area;
  return sum(losses * (Variable(get_positive_mask(rois)) * to_column(rois.weights)));
}

Variable iou_aware_class_loss(const Variable& logits, const kernels::Samples& rois, float min_iou, float max_iou) {
  const Overlap overlap(decode_on_unit_box(zeros(rois.deltas.shape(), logits.device())),
                        decode_on_unit_box(rois.deltas));
  const Variable quality = clamp((overlap.get_iou() - min_iou) / (max_iou - min_iou), 0, 1) * get_positive_mask(rois);
  // An unused slot has the label -1 and the weight 0.
  const Tensor labels = cast(relu(cast(to_column(rois.labels), DType::f32)), DType::i32).value();
  const Variable log_probabilities = log_softmax(logits);
  const Variable log_likelihoods =
      quality * gather(log_probabilities, -1, labels) + (1.0F - quality) * narrow(log_probabilities, -1, 0, 1);
  return -sum(log_likelihoods * to_column(rois.weights));
}

}  // namespace impasto
