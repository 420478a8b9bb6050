#include "cli/summary.h"

#include <fmt/core.h>

#include <cmath>
#include <ranges>
#include <sstream>

namespace impasto::cli {

Summary& Summary::add_text(const std::string& key, const std::string& value) {
  fields_.push_back({key, value, " " + value + "\n"});
  return *this;
}

Summary& Summary::add_texts(const std::string& key, const std::vector<std::string>& values) {
  return add_lines(key, to_json_array(values), values);
}

Summary& Summary::add_lines(const std::string& key, const JsonValue& json, const std::vector<std::string>& lines) {
  std::string display_text = "\n";
  for (const std::string& line : lines) display_text += "  " + line + "\n";
  fields_.push_back({key, json, display_text});
  return *this;
}

Summary& Summary::add_count(const std::string& key, int64_t value) {
  fields_.push_back({key, value, fmt::format(" {}\n", value)});
  return *this;
}

Summary& Summary::add_number(const std::string& key, double value) {
  fields_.push_back(
      {key, value, std::abs(value) < 1000 ? fmt::format(" {:.4g}\n", value) : fmt::format(" {:.0f}\n", value)});
  return *this;
}

Summary& Summary::add_fraction(const std::string& key, double value) {
  fields_.push_back({key, value, value >= 0 ? fmt::format(" {:.1f}%\n", 100 * value) : " none\n"});
  return *this;
}

Summary& Summary::add_group(const std::string& key, const Summary& members) {
  fields_.push_back({key, members.to_json(), "\n" + members.to_text("  ")});
  return *this;
}

Summary& Summary::add_row(const std::string& key, const Summary& members) {
  std::string line;
  for (const Field& field : members.fields_)
    line += (line.empty() ? " " : ", ") + field.key + field.display_text.substr(0, field.display_text.size() - 1);
  fields_.push_back({key, members.to_json(), line + "\n"});
  return *this;
}

Summary& Summary::add_list(const std::string& key, const std::vector<Summary>& items) {
  constexpr size_t kMaxDisplayedItems = 10;
  std::string display_text = fmt::format(" {}\n", items.size());
  for (const Summary& item : items | std::views::take(kMaxDisplayedItems))
    display_text += item.to_text("    ").replace(0, 4, "  - ");
  if (items.size() > kMaxDisplayedItems)
    display_text += fmt::format("  and {} more; --json lists all\n", items.size() - kMaxDisplayedItems);
  fields_.push_back({key, to_json_array(items, &Summary::to_json), display_text});
  return *this;
}

Summary& Summary::append(const Summary& other) {
  fields_.append_range(other.fields_);
  return *this;
}

JsonObject Summary::to_json() const {
  JsonObject object;
  for (const Field& field : fields_) object.add(field.key, field.json);
  return object;
}

std::string Summary::to_text(const std::string& indent) const {
  std::string text;
  for (const Field& field : fields_) {
    std::istringstream display_text(field.key + ":" + field.display_text);
    for (std::string line; std::getline(display_text, line);) text.append(indent).append(line).append("\n");
  }
  return text;
}

}  // namespace impasto::cli
