#include "pipelines/inference/canvas_coordinates.h"

#include "data/iiif/iiif_source.h"
#include "data/image/image_file.h"

namespace impasto {

std::vector<Detection> to_canvas_coordinates(const Sample& sample, std::vector<Detection> detections) {
  if (!sample.iiif || sample.iiif->canvas_region.empty() || detections.empty()) return detections;
  const Rect& region = sample.iiif->canvas_region;
  const Size size = read_image_size(sample.file);
  for (Detection& detection : detections) {
    const Rect rect = Rect::from_box(detection.box).scaled(region.width / size.width, region.height / size.height);
    detection.box = Rect{region.x + rect.x, region.y + rect.y, rect.width, rect.height}.corners();
  }
  return detections;
}

}  // namespace impasto
