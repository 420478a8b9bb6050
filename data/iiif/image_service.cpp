#include "data/iiif/image_service.h"

#include <fmt/format.h>

#include <cmath>

#include "data/iiif/json_fields.h"

namespace impasto::iiif {
namespace {

const char* get_file_name(int version) { return version == 1 ? "native.jpg" : "default.jpg"; }

/// Returns the version of the Image API, or 0 if `node` is another kind of service.
int detect_version(const Json& node) {
  std::string text = get_type(node);
  for (const char* key : {"@context", "profile"}) {
    for (const Json& value : get_elements(node, key)) text += ' ' + get_text(value);
  }
  for (const int version : {3, 2, 1}) {
    if (text.contains(fmt::format("ImageService{}", version)) || text.contains(fmt::format("api/image/{}", version)))
      return version;
  }
  if (text.contains("iiif/image-api/")) return 1;
  const bool is_image_service = text.contains(" level") || text.contains("ImageService");
  return is_image_service ? (node.contains("@id") ? 2 : 3) : 0;
}

/// Version 3 states these properties in the service itself, and version 2 in an element of its profile.
void read_capabilities(const Json& node, ImageService& service) {
  for (const char* key : {"supports", "extraFeatures"})
    service.can_scale |= std::ranges::contains(get_elements(node, key), "sizeByW", get_text);
  service.max_width = std::max(service.max_width, get_positive_number(node, "maxWidth"));
  service.max_height = std::max(service.max_height, get_positive_number(node, "maxHeight"));
  service.max_area = std::max(service.max_area, get_positive_number(node, "maxArea"));
}

/// Returns the largest scale, up to 1, that the service's limits allow.
double compute_max_scale(const ImageService& service) {
  const double width = service.full_size.width, height = service.full_size.height;
  const double max_height = service.max_height > 0 ? service.max_height : service.max_width;
  const auto get_ratio = [](double limit, double value) { return limit > 0 ? limit / value : 1; };
  return std::min({1.0, get_ratio(service.max_width, width), get_ratio(max_height, height),
                   std::sqrt(get_ratio(service.max_area, width * height))});
}

}  // namespace

std::string ImageService::make_full_url(const std::string& region, const std::string& rotation) const {
  return fmt::format("{}/{}/{}/{}/{}", id, region, version == 3 ? "max" : "full", rotation, get_file_name(version));
}

std::string ImageService::make_scaled_url(int short_edge) const {
  const auto make_url = [&](const std::string& size) {
    return fmt::format("{}/full/{}/0/{}", id, size, get_file_name(version));
  };
  const auto get_short_edge = [](Size size) { return std::min(size.width, size.height); };
  const auto is_sufficient = [&](Size size) { return short_edge > 0 && get_short_edge(size) >= short_edge; };
  if (can_scale && full_size.width > 0) {
    const auto max_width = static_cast<int64_t>(full_size.width * compute_max_scale(*this));
    const int64_t full_edge = get_short_edge(full_size);
    const int64_t needed_width = (int64_t{full_size.width} * short_edge + full_edge - 1) / full_edge;
    const int64_t width = std::max<int64_t>(short_edge > 0 ? std::min(needed_width, max_width) : max_width, 1);
    return width >= full_size.width ? make_full_url() : make_url(fmt::format("{},", width));
  }
  std::vector<Size> sorted_sizes = sizes;
  std::ranges::sort(sorted_sizes, {}, &Size::width);
  auto size = std::ranges::find_if(sorted_sizes, is_sufficient);
  const bool is_full_size_refused = version < 3 && full_size.width > 0 && compute_max_scale(*this) < 1;
  if (size == sorted_sizes.end() && is_full_size_refused && !sizes.empty()) --size;
  if (size == sorted_sizes.end() || *size == full_size) return make_full_url();
  // A static server has a file only under the canonical form of each size.
  return make_url(version == 3 ? fmt::format("{},{}", size->width, size->height) : fmt::format("{},", size->width));
}

std::optional<ImageService> parse_image_service(const Json& node) {
  ImageService service{.id = get_id(node), .version = detect_version(node), .full_size = get_size(node)};
  if (service.version == 0) return std::nullopt;
  if (service.id.ends_with("/info.json")) service.id.erase(service.id.rfind('/'));
  while (service.id.ends_with('/')) service.id.pop_back();
  read_capabilities(node, service);
  for (const Json& profile : get_elements(node, "profile")) {
    service.can_scale |= get_text(profile).contains("level1") || get_text(profile).contains("level2");
    read_capabilities(profile, service);
  }
  for (const Json& size : get_elements(node, "sizes")) {
    if (get_size(size).width > 0) service.sizes.push_back(get_size(size));
  }
  return service;
}

std::optional<std::string> find_service_id(const std::string& url) {
  for (const int version : {3, 2, 1}) {
    const std::string suffix = ImageService{.version = version}.make_full_url();
    if (url.ends_with(suffix)) return url.substr(0, url.size() - suffix.size());
  }
  return std::nullopt;
}

}  // namespace impasto::iiif
