#include "models/detection/detector.h"

namespace impasto {

kernels::Detections Detector::detect(const Variable& input, const Tensor& image_sizes, float score_threshold) const {
  const auto [rois, outputs] = predict_rois(input, image_sizes);
  return kernels::postprocess_detections(outputs, options.class_count + 1, rois, image_sizes, kRoiCoder,
                                         score_threshold, get_nms_config());
}

}  // namespace impasto
