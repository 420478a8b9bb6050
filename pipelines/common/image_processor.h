#pragma once

#include "base/files.h"
#include "data/image/image.h"
#include "models/backbone_config.h"

namespace impasto {

/// How a transformer's input images are resized, as in its preprocessor_config.json.
struct ImageProcessor {
  /// A missing key takes its default in the transformers library, which depends on the `architecture`.
  static ImageProcessor parse(const JsonConfig& config, const std::string& architecture);

  /// Returns a size x size image. Throws UnreadableFile.
  Image read_image(const fs::path& path) const;
  /// The same for an image in memory.
  Image process_image(const Image& image) const;

  int size = 224;
  Size resized_size{size, size};    ///< The size before the center crop.
  bool keeps_aspect_ratio = false;  ///< If set, `resized_size` gives only the short edge.
  Interpolation interpolation = Interpolation::bilinear;
};

/// Returns the normalization in a preprocessor_config.json, with the same defaults.
Preprocessing parse_normalization(const JsonConfig& config, const std::string& architecture);

}  // namespace impasto
