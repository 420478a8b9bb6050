// Fetches documents and images into the cache directory, impasto/iiif under $XDG_CACHE_HOME or ~/.cache.
#pragma once

#include "data/iiif/client.h"
#include "data/iiif/presentation.h"

namespace impasto::iiif {

/// Returns at most 60 bytes of `text` as one path component, which is neither hidden nor "..".
std::string to_path_component(std::string_view text);

/// Returns the extension for a copy of the image at `url`. Decoders do not depend on it.
std::string get_image_extension(const std::string& url);

fs::path get_cached_image_path(const std::string& url, int short_edge);

/// Requests the document each time, since it may have changed. If the server is down, returns the copy from an earlier
/// request, with a note. Throws DownloadError.
Document download_document(const std::string& url, Client& client, HttpSession& session, Observer& observer);

/// Reads a document from a file. Throws Error.
Document read_document(const fs::path& file);

/// Does nothing if get_cached_image_path() exists. Only `image.source.url` is required. Throws DownloadError.
void download_image(const CanvasImage& image, int short_edge, Client& client, HttpSession& session);

}  // namespace impasto::iiif
