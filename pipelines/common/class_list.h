// Classes as a user lists them, with synonyms and identifiers, and as a model file stores them.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace impasto {

class ModelFile;

struct ClassInfo {
  std::string name;
  std::vector<std::string> synonyms;
  std::string identifier;  ///< The class in a controlled vocabulary, such as a Getty AAT URI. May be empty.

  bool operator==(const ClassInfo&) const = default;
};

using ClassList = std::vector<ClassInfo>;

/// Parses a class list. A line is `name <identifier>: synonym, synonym`, of which only the name is required. `origin`
/// identifies the text in error messages. Throws UsageError.
ClassList parse_class_list(std::string_view text, const std::string& origin);

/// Interprets the values of --classes, which are either class names or the path of one class list. Throws UsageError.
ClassList read_class_list(const std::vector<std::string>& arguments);

/// Returns text from which parse_class_list() restores `classes`.
std::string format_class_list(const ClassList& classes);

std::vector<std::string> get_class_names(const ClassList& classes);

/// Returns the classes called `names`, with any synonyms and identifiers that `details` has for them.
ClassList describe_classes(const std::vector<std::string>& names, const ClassList& details);

bool has_identifiers(const ClassList& classes);

/// Returns the index in `classes` of each of `names`, or -1. Failing an exact match, case is ignored and an underscore
/// equals a space.
std::vector<int> find_classes(const ClassList& classes, const std::vector<std::string>& names);

/// Returns the classes of a classifier or detector, in the order of its outputs. They have no synonyms.
ClassList read_model_classes(const ModelFile& file);

/// Stores the identifiers of those `classes` that `file` has. Its `classes` metadata must be set.
void write_class_details(const ClassList& classes, ModelFile& file);

}  // namespace impasto
