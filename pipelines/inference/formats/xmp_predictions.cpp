#include "pipelines/inference/formats/xmp_predictions.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace impasto {
namespace {

using Node = pugi::xml_node;

constexpr XmpName make_own_name(std::string_view name) { return {"urn:impasto:xmp/1.0/", "impasto", name}; }
constexpr XmpName make_iptc_name(std::string_view name) {
  return {"http://iptc.org/std/Iptc4xmpExt/2008-02-29/", "Iptc4xmpExt", name};
}

constexpr XmpName kSubject{"http://purl.org/dc/elements/1.1/", "dc", "subject"};
constexpr XmpName kTerms = make_iptc_name("AboutCvTerm"), kTermId = make_iptc_name("CvTermId"),
                  kRegions = make_iptc_name("ImageRegion"), kRegionId = make_iptc_name("rId");
constexpr XmpName kTags = make_own_name("Tags"), kObjects = make_own_name("Objects"), kClass = make_own_name("Class"),
                  kConfidence = make_own_name("Confidence"), kIdentifier = make_own_name("Identifier"),
                  kAddedKeywords = make_own_name("AddedKeywords"), kRemovedKeywords = make_own_name("RemovedKeywords"),
                  kAddedTerms = make_own_name("AddedTerms");
constexpr std::string_view kRegionIdPrefix = "impasto-";

/// XML forbids control characters.
std::string to_xml_text(std::string text) {
  std::ranges::replace_if(text, [](char character) { return static_cast<uint8_t>(character) < ' '; }, ' ');
  return std::string(trim(text));
}

std::string format_number(double value) { return fmt::format("{:.6f}", value); }

/// Returns the texts of a property's items, and removes the items.
std::set<std::string> take_texts(XmpDocument& document, const XmpName& property) {
  std::set<std::string> texts;
  for (const Node item : document.get_items(property)) {
    texts.insert(XmpDocument::get_text(item));
    XmpDocument::remove_item(item);
  }
  return texts;
}

/// Records each predicted class once, with its highest confidence.
void update_records(XmpDocument& document, const XmpPredictions& predictions) {
  const XmpName& property = predictions.has_boxes ? kObjects : kTags;
  for (const Node item : document.get_items(property)) {
    if (predictions.replaces(XmpDocument::get_field(item, kClass))) XmpDocument::remove_item(item);
  }
  std::set<int> labels;
  for (const Detection& detection : predictions.detections) {
    if (!labels.insert(detection.label).second) continue;
    const ClassInfo& info = predictions.classes.at(detection.label);
    const Node item = document.add_item(property);
    document.add_field(item, kClass, to_xml_text(info.name));
    document.add_field(item, kConfidence, format_number(detection.score));
    if (!info.identifier.empty()) document.add_field(item, kIdentifier, to_xml_text(info.identifier));
  }
}

ClassList read_recorded_classes(XmpDocument& document) {
  ClassList classes;
  for (const XmpName& property : {kTags, kObjects}) {
    for (const Node item : document.get_items(property))
      classes.push_back({XmpDocument::get_field(item, kClass), {}, XmpDocument::get_field(item, kIdentifier)});
  }
  return classes;
}

/// Makes the keywords that Impasto added equal to `classes`. Returns the case-folded ones that a person has removed.
std::set<std::string> update_keywords(XmpDocument& document, const ClassList& classes) {
  std::set<std::string> added = take_texts(document, kAddedKeywords), removed = take_texts(document, kRemovedKeywords);
  std::set<std::string> present_keys, removed_keys;
  for (const Node item : document.get_items(kSubject)) {
    const std::string keyword = XmpDocument::get_text(item);
    if (added.erase(keyword) > 0) {
      XmpDocument::remove_item(item);
    } else {
      present_keys.insert(case_fold(keyword));
    }
  }
  removed.merge(added);
  for (const std::string& keyword : removed) {
    const std::string key = case_fold(keyword);
    if (!present_keys.contains(key) && removed_keys.insert(key).second) document.add_item(kRemovedKeywords, keyword);
  }
  for (const ClassInfo& info : classes) {
    const std::string key = case_fold(info.name);
    if (removed_keys.contains(key) || !present_keys.insert(key).second) continue;
    document.add_item(kSubject, info.name);
    document.add_item(kAddedKeywords, info.name);
  }
  return removed_keys;
}

void update_terms(XmpDocument& document, const ClassList& classes) {
  std::set<std::string> added = take_texts(document, kAddedTerms), present;
  for (const Node item : document.get_items(kTerms)) {
    std::string identifier = XmpDocument::get_field(item, kTermId);
    if (added.erase(identifier) > 0) {
      XmpDocument::remove_item(item);
    } else {
      present.insert(std::move(identifier));
    }
  }
  for (const ClassInfo& info : classes) {
    if (info.identifier.empty() || !present.insert(info.identifier).second) continue;
    const Node item = document.add_item(kTerms);
    document.add_field(item, kTermId, info.identifier);
    document.add_localized_field(item, make_iptc_name("CvTermName"), info.name);
    document.add_item(kAddedTerms, info.identifier);
  }
}

/// A region's ID is "impasto-CLASS-NUMBER". The mark is in a standard field, which other programs preserve.
void update_regions(XmpDocument& document, const XmpPredictions& predictions,
                    const std::set<std::string>& removed_keys) {
  for (const Node item : document.get_items(kRegions)) {
    const std::string id = XmpDocument::get_field(item, kRegionId);
    if (id.starts_with(kRegionIdPrefix) &&
        predictions.replaces(id.substr(kRegionIdPrefix.size(), id.rfind('-') - kRegionIdPrefix.size())))
      XmpDocument::remove_item(item);
  }
  std::map<int, int> region_counts;
  for (const auto& [box, label, score] : predictions.detections) {
    const std::string name = to_xml_text(predictions.classes.at(label).name);
    if (removed_keys.contains(case_fold(name))) continue;
    const Node item = document.add_item(kRegions);
    document.add_field(item, kRegionId, fmt::format("{}{}-{}", kRegionIdPrefix, name, ++region_counts[label]));
    document.add_localized_field(item, make_iptc_name("Name"), name);
    const Node boundary = document.add_field(item, make_iptc_name("RegionBoundary"));
    document.add_field(boundary, make_iptc_name("rbShape"), "rectangle");
    document.add_field(boundary, make_iptc_name("rbUnit"), "relative");
    const Rect rect = Rect::from_box(box);
    for (const auto& [field, value] :
         {std::pair{"rbX", rect.x}, {"rbY", rect.y}, {"rbW", rect.width}, {"rbH", rect.height}})
      document.add_field(boundary, make_iptc_name(field), format_number(value));
    document.add_field(item, kConfidence, format_number(score));
  }
}

}  // namespace

void update_xmp_predictions(XmpDocument& document, const XmpPredictions& predictions) {
  if (predictions.detections.empty() && read_recorded_classes(document).empty()) return;
  update_records(document, predictions);
  ClassList classes = read_recorded_classes(document);
  const std::set<std::string> removed_keys = update_keywords(document, classes);
  std::erase_if(classes, [&](const ClassInfo& info) { return removed_keys.contains(case_fold(info.name)); });
  update_terms(document, classes);
  if (predictions.has_boxes) update_regions(document, predictions, removed_keys);
  for (const XmpName& property :
       {kSubject, kTerms, kRegions, kTags, kObjects, kAddedKeywords, kRemovedKeywords, kAddedTerms})
    document.remove_if_empty(property);
}

}  // namespace impasto
