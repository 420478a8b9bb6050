// Parses manifests and collections of the IIIF Presentation API, versions 2 and 3. It makes no request.
#pragma once

#include "data/iiif/iiif_source.h"
#include "data/iiif/image_service.h"

namespace impasto::iiif {

/// An image that is painted on a canvas.
struct CanvasImage {
  IiifSource source;
  std::string manifest_label, canvas_label;
  std::string resource_id;  ///< The URL that the manifest gives, which is requested if the service fails.
  std::optional<ImageService> service;
};

struct Document {
  std::vector<CanvasImage> images;
  std::vector<std::string> links;   ///< The ids of the manifests, collections and pages that it refers to.
  std::vector<std::string> errors;  ///< One message for each canvas or member that cannot be used.
};

/// Throws Error unless `root` is a manifest or a collection.
Document parse_document(const Json& root);

}  // namespace impasto::iiif
