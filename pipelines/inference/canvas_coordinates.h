#pragma once

#include "data/dataset.h"

namespace impasto {

/// Converts boxes from the downloaded copy of an IIIF image, whose size is arbitrary, to its canvas. They are unchanged
/// for another image, or if the canvas has no size. Throws UnreadableFile.
std::vector<Detection> to_canvas_coordinates(const Sample& sample, std::vector<Detection> detections);

}  // namespace impasto
