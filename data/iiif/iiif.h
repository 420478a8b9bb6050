// Reads the images of a IIIF Presentation 2 or 3 manifest or collection. See docs/iiif.md.
#pragma once

#include "data/dataset.h"

namespace impasto {

/// Returns whether `location` starts with http:// or https://, in any case.
bool is_http_url(const fs::path& location);

/// Returns whether `location` is an http(s) URL, or a file with a IIIF manifest or collection.
bool is_iiif(const fs::path& location);

/// Downloads the images into the cache, with a short edge of at least `short_edge` if the server has that, or at full
/// size for 0. Reports an image or nested manifest that is unavailable through Observer::skipped(). Collective.
Dataset open_iiif(const fs::path& location, int short_edge, Observer& observer);

/// Returns a sample for each of `urls`, which are values of IiifSource::url, with the same file as open_iiif() gives
/// it. An unavailable image is reported through Observer::skipped(), and its `file` is empty. Collective.
std::vector<Sample> download_iiif_images(const std::vector<std::string>& urls, int short_edge, Observer& observer);

}  // namespace impasto
