#include "data/iiif/presentation.h"

#include <ranges>

#include "base/error.h"
#include "data/iiif/iiif.h"
#include "data/iiif/json_fields.h"

namespace impasto::iiif {
namespace {

constexpr size_t kMaxLabelLength = 300, kMaxIdLength = 8000, kMaxImageCount = 200'000;

const Json& get_first(const Json& value) {
  static const Json kNull;
  return get_elements(value).empty() ? kNull : get_elements(value).front();
}

/// Prefers English, then no language. Version 3 maps languages to strings, and version 2 lists tagged values.
std::string get_label(const Json& node) {
  const Json& label = get_member(node, "label");
  std::string text = get_text(label);
  for (const Json& value : get_elements(label)) {
    if (!value.is_object()) continue;
    if (value.contains("@value")) {
      if (text.empty() || get_text(get_member(value, "@language")) == "en") text = get_text(value["@value"]);
    } else if (!value.empty()) {
      text = get_text(value.contains("en") ? value["en"] : value.contains("none") ? value["none"] : value.front());
    }
  }
  std::ranges::replace_if(text, [](uint8_t character) { return character < ' '; }, ' ');
  return to_valid_utf8(text.substr(0, kMaxLabelLength));
}

/// Returns the part of the canvas that an annotation's target selects with a media fragment, or else all of it.
Rect parse_target_region(const Json& target, Size canvas_size) {
  const Rect canvas = Rect::from_size(canvas_size);
  const std::string text =
      get_id(target) + '&' + get_text(get_member(get_first(get_member(target, "selector")), "value"));
  const size_t start = text.find("xywh=");
  if (start == std::string::npos || canvas.empty()) return canvas;
  std::string_view fragment = std::string_view(text).substr(start + 5, text.find('&', start) - start - 5);
  const bool is_percent = fragment.starts_with("percent:");
  fragment.remove_prefix(fragment.find(':') + 1);
  std::vector<double> values;
  for (const auto part : fragment | std::views::split(','))
    values.push_back(parse_number(trim(std::string_view(part))).value_or(-1));
  if (values.size() != 4 || std::ranges::min(values) < 0) return canvas;
  const Rect region{values[0], values[1], values[2], values[3]};
  return is_percent ? region.scaled(canvas.width / 100, canvas.height / 100) : region;
}

/// Of alternatives, such as a photograph and an X-ray, returns the default.
const Json& resolve_choice(const Json& body) {
  if (get_type(body) != "Choice") return get_first(body);
  const Json& preferred = get_member(body, "default");
  return preferred.is_object() ? preferred : get_first(get_member(body, body.contains("items") ? "items" : "item"));
}

std::optional<ImageService> find_image_service(const Json& resource) {
  for (const Json& node : get_elements(resource, "service")) {
    auto service = parse_image_service(node);
    if (service && is_http_url(service->id)) return service;
  }
  return std::nullopt;
}

/// Sets the image's URL and service. Returns false if `body` is another kind of content, such as sound.
bool read_image_body(const Json& body, CanvasImage& image) {
  const bool is_specific = get_type(body) == "SpecificResource";
  const Json& resource = is_specific ? get_member(body, body.contains("source") ? "source" : "full") : body;
  if (const std::string type = get_type(resource); !type.empty() && !type.ends_with("Image")) return false;
  image.source.url = image.resource_id = get_id(resource);
  std::optional<ImageService> service = find_image_service(resource);
  if (!service) return true;

  if (const Json& selector = get_first(get_member(body, "selector")); get_type(selector) == "ImageApiSelector") {
    const std::string region = get_text(get_member(selector, "region"));
    const std::string rotation = get_text(get_member(selector, "rotation"));
    image.source.url = image.resource_id =
        service->make_full_url(region.empty() ? "full" : region, rotation.empty() ? "0" : rotation);
    return true;
  }
  if (image.resource_id.starts_with(service->id + '/')) {
    // The id may itself request a region or a rotation, which is then the image.
    const auto parameters = std::string_view(image.resource_id).substr(service->id.size() + 1) |
                            std::views::split('/') | std::ranges::to<std::vector<std::string>>();
    if (parameters.size() == 4 && (parameters[0] != "full" || parameters[2] != "0")) return true;
  }
  if (service->full_size.width == 0) service->full_size = get_size(resource);
  image.source.url = service->make_full_url();
  image.service = std::move(service);
  return true;
}

/// Returns the annotations that paint content on a canvas.
std::vector<const Json*> list_paintings(const Json& canvas) {
  std::vector<const Json*> annotations;
  for (const Json& annotation : get_elements(canvas, "images")) annotations.push_back(&annotation);
  for (const Json& page : get_elements(canvas, "items")) {
    for (const Json& annotation : get_elements(page, "items")) {
      const auto motivations = get_elements(annotation, "motivation");
      if (motivations.empty() || std::ranges::contains(motivations, "painting", get_text))
        annotations.push_back(&annotation);
    }
  }
  return annotations;
}

/// Each entry repeats the manifest's id and label, so a document's size alone does not bound their memory.
void require_image_count(const Document& document) {
  require(document.images.size() + document.errors.size() < kMaxImageCount,
          "the document exceeds the limit of {} images", kMaxImageCount);
}

/// `manifest_fields` has the fields that come from the manifest.
void read_canvas(const Json& canvas, const CanvasImage& manifest_fields, Document& document) {
  require_image_count(document);
  CanvasImage canvas_fields = manifest_fields;
  canvas_fields.canvas_label = get_label(canvas);
  IiifSource& source = canvas_fields.source;
  source.canvas_id = get_id(canvas).substr(0, kMaxIdLength);
  source.canvas_size = get_size(canvas);
  source.label = canvas_fields.manifest_label;
  if (!canvas_fields.canvas_label.empty() && canvas_fields.canvas_label != source.label)
    source.label += (source.label.empty() ? "" : ", ") + canvas_fields.canvas_label;
  const auto add_error = [&](const std::string& reason) {
    document.errors.push_back(fmt::format("{} ({}): {}", source.canvas_id, source.label, reason));
  };

  bool has_image = false;
  for (const Json* annotation : list_paintings(canvas)) {
    const Json& target = get_first(get_member(*annotation, annotation->contains("on") ? "on" : "target"));
    for (const Json& body : get_elements(*annotation, annotation->contains("resource") ? "resource" : "body")) {
      require_image_count(document);
      CanvasImage image = canvas_fields;
      if (!read_image_body(resolve_choice(body), image)) continue;
      has_image = true;
      image.source.canvas_region = parse_target_region(target, source.canvas_size);
      if (is_http_url(image.source.url) && image.source.url.size() <= kMaxIdLength) {
        document.images.push_back(std::move(image));
      } else {
        add_error(fmt::format("the image id {:.200?} is not an http(s) URL of at most {} bytes", image.source.url,
                              kMaxIdLength));
      }
    }
  }
  if (!has_image) add_error("the canvas has no image");
}

void read_manifest(const Json& manifest, Document& document) {
  const CanvasImage fields{.source = {.manifest_id = get_id(manifest).substr(0, kMaxIdLength)},
                           .manifest_label = get_label(manifest)};
  // Further sequences are other orders of the same canvases.
  const auto canvases = manifest.contains("sequences") ? get_elements(get_first(manifest["sequences"]), "canvases")
                                                       : get_elements(manifest, "items");
  for (const Json& canvas : canvases) read_canvas(canvas, fields, document);
  if (canvases.empty())
    document.errors.push_back(
        fmt::format("{} ({}): the manifest has no canvas", fields.source.manifest_id, fields.manifest_label));
}

void add_link(const Json& reference, Document& document) {
  const std::string id = get_id(reference);
  if (is_http_url(id)) return document.links.push_back(id);
  document.errors.push_back(fmt::format("{:.200?}: the id of a collection's member or page is not an http(s) URL", id));
}

constexpr std::array kMemberKeys{"members", "collections", "manifests", "items"};

bool has_members(const Json& collection) {
  return std::ranges::any_of(kMemberKeys, [&](const char* key) { return !get_elements(collection, key).empty(); });
}

void read_collection(const Json& collection, Document& document) {
  for (const char* key : kMemberKeys) {
    for (const Json& member : get_elements(collection, key)) {
      const bool is_manifest = std::string_view(key) == "manifests" || get_type(member) == "Manifest";
      if (is_manifest && (member.contains("sequences") || has_members(member))) {
        read_manifest(member, document);
      } else if (has_members(member)) {
        read_collection(member, document);
      } else {
        add_link(member, document);
      }
    }
  }
  if (has_field(collection, "first") && !has_members(collection)) add_link(collection["first"], document);
  if (!get_id(get_member(collection, "next")).empty()) add_link(collection["next"], document);
}

}  // namespace

Document parse_document(const Json& root) {
  Document document;
  const std::string type = get_type(root);
  if (type == "Manifest") {
    read_manifest(root, document);
  } else {
    require(type == "Collection" || type == "CollectionPage", "expected a IIIF Manifest or Collection, got {}",
            type.empty() ? "JSON without a type" : fmt::format("the type {:.60?}", type));
    read_collection(root, document);
  }
  return document;
}

}  // namespace impasto::iiif
