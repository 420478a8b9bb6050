#pragma once

#include <string>

#include "data/box.h"
#include "data/image/image.h"

namespace impasto {

/// Where an image from a IIIF manifest came from. Sample::file is a copy of it, usually downscaled.
struct IiifSource {
  std::string url;    ///< The full image. Outputs name the image by it.
  std::string label;  ///< The labels of the manifest and the canvas, for people. It may be empty.
  std::string manifest_id, canvas_id;
  Size canvas_size;  ///< 0x0 if the manifest does not give it.
  /// The part of the canvas that the image is painted on, usually all of it. A point at fractions (u, v) of the image
  /// is at (x + u * width, y + v * height) on the canvas. It is empty if the canvas size is unknown.
  Rect canvas_region;
};

}  // namespace impasto
