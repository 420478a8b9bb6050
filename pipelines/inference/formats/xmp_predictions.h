#pragma once

#include <functional>

#include "data/box.h"
#include "pipelines/common/class_list.h"
#include "pipelines/inference/formats/xmp_document.h"

namespace impasto {

struct XmpPredictions {
  const ClassList& classes;
  /// A box is in fractions of the stored image, before its EXIF orientation.
  std::vector<Detection> detections;
  bool has_boxes;
  /// Whether these predictions replace earlier ones of their kind, tags or boxes, for the class of that name.
  std::function<bool(const std::string& name)> replaces;
};

/// Merges `predictions` into a packet. The packet records which keywords came from a model, so that an update never
/// removes one that a person added, and never restores one that a person removed.
void update_xmp_predictions(XmpDocument& document, const XmpPredictions& predictions);

}  // namespace impasto
