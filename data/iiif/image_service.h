// Builds requests for the IIIF Image API, versions 1 to 3.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/image/image.h"

namespace impasto::iiif {

/// What a manifest or an info.json says about an image service.
struct ImageService {
  std::string id;  ///< The base URL, without a trailing slash.
  int version = 2;
  bool can_scale = false;   ///< Whether it accepts any width, as compliance levels 1 and 2 do.
  Size full_size;           ///< 0x0 if unknown.
  std::vector<Size> sizes;  ///< Sizes that it is known to accept.
  double max_width = 0, max_height = 0, max_area = 0;  ///< 0 is no limit.

  /// Returns the URL of the whole image, or of `region`, at the largest size.
  std::string make_full_url(const std::string& region = "full", const std::string& rotation = "0") const;
  /// Returns the URL of the smallest version with a short edge of at least `short_edge`, or else of the largest.
  std::string make_scaled_url(int short_edge) const;
};

/// Parses an info.json, or a service in a manifest. Returns nullopt for another kind of service.
std::optional<ImageService> parse_image_service(const Json& node);

/// The inverse of ImageService::make_full_url() with its default arguments. Returns nullopt for any other URL.
std::optional<std::string> find_service_id(const std::string& url);

}  // namespace impasto::iiif
