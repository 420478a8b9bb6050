// Lenient accessors for IIIF's JSON-LD, in which most properties may be absent, a single value or an array, and version
// 2 prefixes `id` and `type` with "@". None of them throws on an unexpected type.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "base/json.h"
#include "base/text.h"
#include "data/image/image.h"

namespace impasto::iiif {

/// Returns null if `node` is not an object with this key.
inline const Json& get_member(const Json& node, const char* key) {
  static const Json kNull;
  return node.contains(key) ? node[key] : kNull;
}

/// Returns the elements of an array, a single value as one element, or none for null.
inline std::span<const Json> get_elements(const Json& value) {
  if (value.is_array()) return value.get_ref<const Json::array_t&>();
  return {&value, value.is_null() ? 0U : 1U};
}

inline std::span<const Json> get_elements(const Json& node, const char* key) {
  return get_elements(get_member(node, key));
}

/// Returns the first string in `value`, or "".
inline std::string get_text(const Json& value) {
  const auto elements = get_elements(value);
  const auto text = std::ranges::find_if(elements, [](const Json& element) { return element.is_string(); });
  return text != elements.end() ? std::string(trim(text->get_ref<const std::string&>())) : "";
}

/// A reference is either its id or an object that has one.
inline std::string get_id(const Json& node) {
  return get_text(node.is_string() ? node : get_member(node, node.contains("@id") ? "@id" : "id"));
}

/// Returns the type without a namespace prefix: "Manifest" for "sc:Manifest".
inline std::string get_type(const Json& node) {
  const std::string type = get_text(get_member(node, node.contains("@type") ? "@type" : "type"));
  return type.substr(type.rfind(':') + 1);
}

/// Returns a number, which some servers write as a string, or 0 if it is absent or not positive.
inline double get_positive_number(const Json& node, const char* key) {
  const Json& value = get_member(node, key);
  return std::max(value.is_number() ? value.get<double>() : parse_number(get_text(value)).value_or(0), 0.0);
}

/// Returns 0x0 unless both dimensions are given.
inline Size get_size(const Json& node) {
  const auto get_length = [&](const char* key) {
    return static_cast<int>(std::min(get_positive_number(node, key), 1e9));
  };
  const Size size{get_length("width"), get_length("height")};
  return size.width > 0 && size.height > 0 ? size : Size{};
}

}  // namespace impasto::iiif
