#include "data/iiif/downloads.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/checksum.h"
#include "base/directory_walk.h"
#include "base/text.h"
#include "base/user_cache.h"
#include "data/iiif/iiif.h"
#include "data/image/image_file.h"
#include "data/image/resize_policy.h"
#include "data/readers/paths.h"

namespace impasto::iiif {
namespace {

constexpr int kMaxDocumentMegabytes = 100, kMaxImageMegabytes = 2000;

/// The path depends on `url` only through its host and its checksum, so no id can select a file outside the cache.
fs::path get_cache_path(const std::string& url, const std::string& suffix) {
  const fs::path directory = get_user_cache_directory("iiif");
  require(!directory.empty(), "IIIF input needs a cache directory: set XDG_CACHE_HOME or HOME to an absolute path");
  const std::string key = format_checksum(compute_checksum(url));
  return directory / to_path_component(get_host(url)) / key.substr(0, 2) / (key + suffix);
}

Json read_json(const fs::path& file) {
  require_max_file_size(file, kMaxDocumentMegabytes);
  return read_json_records(file, {}, {});
}

ImageService download_service_description(const std::string& id, Client& client, HttpSession& session) {
  const std::string url = id + "/info.json";
  const fs::path path = get_cache_path(url, ".json");
  std::optional<ImageService> service;
  const auto parse = [&](const fs::path& file) {
    service = parse_image_service(read_json(file));
    require(service.has_value(), "its info.json does not describe an image service");
  };
  client.download_file({url, path, kMaxDocumentMegabytes, parse}, session);
  std::error_code ignored;
  fs::remove(path, ignored);  // Only the image is needed again.
  service->id = id;           // Behind a proxy, a server often reports its internal address.
  return *service;
}

}  // namespace

std::string to_path_component(std::string_view text) {
  size_t length = std::min<size_t>(text.size(), 60);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  std::string component(text.substr(0, length));
  const auto is_special = [](uint8_t byte) {
    return byte < 128 && std::isalnum(byte) == 0 && byte != '-' && byte != '.';
  };
  std::ranges::replace_if(component, is_special, '_');
  return component.empty() || component.starts_with('.') ? '_' + component : component;
}

std::string get_image_extension(const std::string& url) {
  const fs::path path = url.substr(0, url.find_first_of("?#"));
  return has_image_extension(path) ? get_extension(path) : ".jpg";
}

fs::path get_cached_image_path(const std::string& url, int short_edge) {
  return get_cache_path(url, fmt::format("-{}{}", find_service_id(url) ? short_edge : 0, get_image_extension(url)));
}

Document read_document(const fs::path& file) {
  const Json root = read_json(file);
  try {
    return parse_document(root);
  } catch (const Error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

Document download_document(const std::string& url, Client& client, HttpSession& session, Observer& observer) {
  const fs::path path = get_cache_path(url, ".json");
  Document document;
  const auto parse = [&](const fs::path& file) {
    require(!trim(read_file_prefix(file)).starts_with('<'),
            "expected a IIIF manifest or collection, got a web page; look for its IIIF link");
    require(!is_image_file(file), "expected a IIIF manifest or collection, got an image");
    document = read_document(file);
  };
  try {
    client.download_file({url, path, kMaxDocumentMegabytes, parse}, session);
    return document;
  } catch (const DownloadError& error) {
    if (!error.is_transient || !path_exists(path)) throw;
    observer.note(fmt::format("{}: {}; using the cached copy", url, error.what()));
    return read_document(path);
  }
}

void download_image(const CanvasImage& image, int short_edge, Client& client, HttpSession& session) {
  const std::string& full_url = image.source.url;
  const fs::path path = get_cached_image_path(full_url, short_edge);
  if (path_exists(path)) return;

  std::set<std::string> requested_urls;
  std::optional<std::string> first_error;
  const auto try_download = [&](const std::string& url) {
    if (!is_http_url(url) || !requested_urls.insert(url).second) return false;
    try {
      client.download_file(
          {url, path, kMaxImageMegabytes, [](const fs::path& file) { read_image(file, fit_within(32)); }}, session);
      return true;
    } catch (const DownloadError& error) {
      if (error.is_transient) throw;
      if (!first_error) first_error = error.what();
      return false;
    }
  };
  // The manifest's description saves a request if it allows scaling, but it may lack the server's limits.
  const std::string described_url = image.service ? image.service->make_scaled_url(short_edge) : full_url;
  if (described_url != full_url && try_download(described_url)) return;
  if (const std::optional<std::string> service_id = find_service_id(full_url)) {
    std::string url = full_url;
    try {
      url = download_service_description(*service_id, client, session).make_scaled_url(short_edge);
    } catch (const DownloadError& error) {
      if (error.is_transient) throw;
    }
    if (try_download(url)) return;
  }
  if (!try_download(image.resource_id) && !try_download(full_url)) throw DownloadError(first_error.value(), false);
}

}  // namespace impasto::iiif
