#include "pipelines/inference/formats/xmp_document.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace impasto {
namespace {

using Node = pugi::xml_node;

constexpr int kMaxDepth = 100;
constexpr std::string_view kDeclarationPrefix = "xmlns:";
constexpr std::string_view kNewPacket =
    R"(<?xpacket begin=")"
    "\xEF\xBB\xBF"
    R"(" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">)"
    R"(<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/></x:xmpmeta><?xpacket end="w"?>)";

constexpr XmpName make_rdf_name(std::string_view local_name) {
  return {"http://www.w3.org/1999/02/22-rdf-syntax-ns#", "rdf", local_name};
}

/// Returns the namespace of `prefix` at `node`, or the default namespace if `prefix` is empty.
std::string_view find_namespace(Node node, std::string_view prefix) {
  const std::string declaration = prefix.empty() ? "xmlns" : fmt::format("{}{}", kDeclarationPrefix, prefix);
  while (node && !node.attribute(declaration.c_str())) node = node.parent();
  return node.attribute(declaration.c_str()).value();
}

/// `written_name` is the name of `node` or of one of its attributes.
bool matches_name(Node node, std::string_view written_name, const XmpName& name) {
  const size_t colon = written_name.find(':');
  return written_name.substr(colon + 1) == name.local_name &&
         find_namespace(node, colon == std::string_view::npos ? "" : written_name.substr(0, colon)) == name.uri;
}

bool is_element(Node node) { return node.type() == pugi::node_element; }
bool has_name(Node node, const XmpName& name) { return is_element(node) && matches_name(node, node.name(), name); }

Node find_child(Node parent, const XmpName& name) {
  return parent.find_child([&](Node child) { return has_name(child, name); });
}

pugi::xml_attribute find_attribute(Node node, const XmpName& name) {
  return node.find_attribute([&](pugi::xml_attribute attribute) { return matches_name(node, attribute.name(), name); });
}

/// Joins the text that comments and CDATA sections divide.
std::string get_own_text(Node node) {
  std::string text;
  for (const Node child : node) {
    if (child.type() == pugi::node_pcdata || child.type() == pugi::node_cdata) text += child.value();
  }
  return text;
}

/// Rejects what pugixml accepts but would change, or would write as malformed XML.
struct Validator : pugi::xml_tree_walker {
  bool for_each(Node& node) override {
    require<UnreadableFile>(depth() < kMaxDepth, "its elements are nested more than {} deep", kMaxDepth);
    require<UnreadableFile>(node.type() != pugi::node_doctype, "XMP does not allow a DOCTYPE");
    require<UnreadableFile>(depth() > 0 || node.type() != pugi::node_pcdata, "it has text outside its root element");
    return true;
  }
};

}  // namespace

XmpDocument::XmpDocument(std::string_view bytes) {
  if (trim(bytes).empty()) bytes = kNewPacket;
  const pugi::xml_parse_result result = document_.load_buffer(
      bytes.data(), bytes.size(), pugi::parse_full | pugi::parse_ws_pcdata_single | pugi::parse_fragment);
  if (result.status == pugi::status_out_of_memory) throw std::bad_alloc();
  require<UnreadableFile>(result, "it is not valid XML: {} at byte {}", result.description(), result.offset);
  const std::string_view unpadded = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
  require<UnreadableFile>(
      result.encoding != pugi::encoding_utf8 || (to_valid_utf8(unpadded) == unpadded && !unpadded.contains('\0')),
      "it is not UTF-8 text");
  Validator validator;
  document_.traverse(validator);
  rdf_ = document_.find_node([](Node node) { return has_name(node, make_rdf_name("RDF")); });
  require<UnreadableFile>(!rdf_.empty(), "it is not XMP: there is no rdf:RDF element");
  if (document_.first_child().type() == pugi::node_declaration)
    document_.first_child().attribute("encoding").set_value("UTF-8");
}

std::vector<Node> XmpDocument::get_arrays(const XmpName& property) {
  std::vector<Node> arrays;
  for (Node description : rdf_) {
    if (const pugi::xml_attribute attribute = find_attribute(description, property)) {
      description.append_child(attribute.name()).text().set(attribute.value());
      description.remove_attribute(attribute);
    }
    for (Node element : description) {
      if (!has_name(element, property)) continue;
      if (!element.find_child(is_element) && !find_attribute(element, make_rdf_name("resource")) &&
          !find_attribute(element, make_rdf_name("parseType")) && !find_attribute(element, make_rdf_name("value"))) {
        const std::string text = get_own_text(element);
        element.remove_children();
        const Node bag = add_element(element, make_rdf_name("Bag"));
        if (!trim(text).empty()) add_element(bag, make_rdf_name("li"), text);
      }
      const Node array = element.find_child(is_element);
      require<UnreadableFile>(has_name(array, make_rdf_name("Bag")) || has_name(array, make_rdf_name("Seq")),
                              "its {} is not an rdf:Bag", element.name());
      arrays.push_back(array);
    }
  }
  return arrays;
}

std::vector<Node> XmpDocument::get_items(const XmpName& property) {
  std::vector<Node> items;
  for (const Node array : get_arrays(property)) std::ranges::copy_if(array, std::back_inserter(items), is_element);
  return items;
}

Node XmpDocument::add_item(const XmpName& property, const std::string& text) {
  std::vector<Node> arrays = get_arrays(property);
  if (arrays.empty()) {
    Node description = rdf_.find_child(is_element);
    if (!description) {
      description = add_element(rdf_, make_rdf_name("Description"));
      description.append_attribute(qualify(description, make_rdf_name("about")).c_str()).set_value("");
    }
    arrays.push_back(add_element(add_element(description, property), make_rdf_name("Bag")));
  }
  return add_element(arrays.back(), make_rdf_name("li"), text);
}

void XmpDocument::remove_if_empty(const XmpName& property) {
  for (const Node array : get_arrays(property)) {
    if (!array.find_child(is_element)) remove_item(array.parent());
  }
}

std::string XmpDocument::get_text(Node item) {
  const std::string qualified_value = get_field(item, make_rdf_name("value"));
  return std::string(trim(qualified_value.empty() ? get_own_text(item) : qualified_value));
}

std::string XmpDocument::get_field(Node structure, const XmpName& field) {
  if (const Node description = find_child(structure, make_rdf_name("Description"))) structure = description;
  const pugi::xml_attribute attribute = find_attribute(structure, field);
  return std::string(trim(attribute ? attribute.value() : get_own_text(find_child(structure, field))));
}

Node XmpDocument::add_field(Node structure, const XmpName& field, const std::string& text) {
  if (!structure.first_child())
    structure.append_attribute(qualify(structure, make_rdf_name("parseType")).c_str()).set_value("Resource");
  return add_element(structure, field, text);
}

void XmpDocument::add_localized_field(Node structure, const XmpName& field, const std::string& text) {
  const Node alternatives = add_element(add_field(structure, field), make_rdf_name("Alt"));
  add_element(alternatives, make_rdf_name("li"), text).append_attribute("xml:lang").set_value("x-default");
}

Node XmpDocument::add_element(Node parent, const XmpName& name, const std::string& text) {
  if (!parent.find_child(is_element) && parent.first_child().type() == pugi::node_pcdata)
    parent.remove_child(parent.first_child());  // The whitespace of an empty element would prevent indentation.
  Node element = parent.append_child(qualify(parent, name).c_str());
  if (!text.empty()) element.text().set(text.c_str());
  return element;
}

std::string XmpDocument::qualify(Node node, const XmpName& name) {
  for (Node scope = node; scope; scope = scope.parent()) {
    for (const pugi::xml_attribute attribute : scope.attributes()) {
      const std::string_view declaration = attribute.name();
      if (attribute.value() != name.uri || !declaration.starts_with(kDeclarationPrefix)) continue;
      const std::string_view prefix = declaration.substr(kDeclarationPrefix.size());
      if (find_namespace(node, prefix) == name.uri) return fmt::format("{}:{}", prefix, name.local_name);
    }
  }
  std::string prefix(name.prefix);
  for (int number = 1; !find_namespace(node, prefix).empty(); ++number)
    prefix = fmt::format("{}{}", name.prefix, number);
  while (node != rdf_ && node.parent() != rdf_) node = node.parent();
  node.append_attribute(fmt::format("{}{}", kDeclarationPrefix, prefix).c_str())
      .set_value(std::string(name.uri).c_str());
  return fmt::format("{}:{}", prefix, name.local_name);
}

std::string XmpDocument::serialize() const {
  std::ostringstream stream;
  document_.save(stream, " ", pugi::format_indent | pugi::format_no_declaration, pugi::encoding_utf8);
  // pugixml writes a carriage return in text as it is, which a parser would read as a line feed.
  std::string packet;
  for (const char character : stream.view()) packet += character == '\r' ? "&#xD;" : std::string_view(&character, 1);
  return packet;
}

}  // namespace impasto
