#pragma once

#include <string>
#include <vector>

#include "base/json_writer.h"

namespace impasto::cli {

/// A command's result, printed as human-readable lines or, with --json, as one JSON object.
class Summary {
 public:
  Summary& add_text(const std::string& key, const std::string& value);
  Summary& add_texts(const std::string& key, const std::vector<std::string>& values);
  /// to_text() prints `lines` in place of `json`.
  Summary& add_lines(const std::string& key, const JsonValue& json, const std::vector<std::string>& lines);
  Summary& add_count(const std::string& key, int64_t value);
  Summary& add_number(const std::string& key, double value);
  /// `value` is in [0, 1]. to_text() prints it as a percentage.
  Summary& add_fraction(const std::string& key, double value);
  Summary& add_group(const std::string& key, const Summary& members);
  /// Like add_group(), but to_text() prints the members, which must not be groups or lists, on one line.
  Summary& add_row(const std::string& key, const Summary& members);
  /// to_text() prints the item count and the first 10 items.
  Summary& add_list(const std::string& key, const std::vector<Summary>& items);
  Summary& append(const Summary& other);

  JsonObject to_json() const;
  std::string to_text(const std::string& indent = "") const;

 private:
  struct Field {
    std::string key;
    JsonValue json;
    std::string display_text;
  };

  std::vector<Field> fields_;
};

}  // namespace impasto::cli
