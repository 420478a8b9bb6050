#pragma once

#include <pugixml.hpp>
#include <string>
#include <vector>

namespace impasto {

/// An XML name. `prefix` is used only if the document has none for the namespace yet.
struct XmpName {
  std::string_view uri, prefix, local_name;
};

/// Edits the array properties of an XMP packet and leaves all else as it is. Names are matched by namespace, whatever
/// their prefix. It throws UnreadableFile for a packet that it could not write back without loss.
class XmpDocument {
 public:
  /// Starts a new packet if `bytes` is blank.
  explicit XmpDocument(std::string_view bytes);

  /// Returns the items of a top-level property. A simple value becomes an array of one item.
  std::vector<pugi::xml_node> get_items(const XmpName& property);
  /// Appends an item to a top-level property, which is created as an unordered array if needed.
  pugi::xml_node add_item(const XmpName& property, const std::string& text = "");
  void remove_if_empty(const XmpName& property);

  static void remove_item(pugi::xml_node item) { item.parent().remove_child(item); }
  static std::string get_text(pugi::xml_node item);
  /// Returns the text of a structure's field, or an empty string.
  static std::string get_field(pugi::xml_node structure, const XmpName& field);
  /// Makes `structure`, which add_item() or add_field() returned, a structure and appends a field.
  pugi::xml_node add_field(pugi::xml_node structure, const XmpName& field, const std::string& text = "");
  /// The same for a language alternative with only a default text.
  void add_localized_field(pugi::xml_node structure, const XmpName& field, const std::string& text);

  /// Returns the packet as indented UTF-8.
  std::string serialize() const;

 private:
  std::vector<pugi::xml_node> get_arrays(const XmpName& property);
  pugi::xml_node add_element(pugi::xml_node parent, const XmpName& name, const std::string& text = "");
  /// Returns `name` with a prefix that is valid at `node`, which it declares if there is none.
  std::string qualify(pugi::xml_node node, const XmpName& name);

  pugi::xml_document document_;
  pugi::xml_node rdf_;
};

}  // namespace impasto
