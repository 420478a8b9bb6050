#include "data/readers/label_cells.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/csv.h"
#include "base/error.h"
#include "base/text.h"

namespace impasto {
namespace {

using Names = std::vector<std::string>;

Names split_cell(std::string_view cell, char separator) {
  Names names;
  for (const auto part : cell | std::views::split(separator)) {
    if (const std::string_view name = trim(std::string_view(part)); !name.empty()) names.emplace_back(name);
  }
  return names;
}

/// Catalogs also put a supplied name in brackets, such as [unknown].
bool is_list_literal(std::string_view cell) {
  return cell.starts_with('[') && cell.ends_with(']') &&
         (cell == "[]" || cell.find_first_of("'\",") != std::string_view::npos ||
          parse_number(cell.substr(1, cell.size() - 2)));
}

/// Parses a JSON or Python list of strings or numbers.
Names parse_list_literal(std::string_view cell) {
  Names names;
  for (const CsvRow& row :
       parse_csv(fmt::format("{}\n", cell.substr(1, cell.size() - 2)), ',', cell.contains('"') ? '"' : '\''))
    names.append_range(row.cells);
  for (std::string& name : names) {
    if (name.size() > 1 && name.starts_with('\'') && name.ends_with('\'')) name = name.substr(1, name.size() - 2);
  }
  std::erase(names, "");
  return names;
}

/// How the distinct cells of a column decompose at one separator.
struct SeparatorStatistics {
  SeparatorStatistics(const std::set<std::string>& cells, char separator) {
    std::map<std::string, int> cell_count_by_part;
    std::set<std::string> first_parts, later_parts;
    for (const std::string& cell : cells) {
      const Names parts = split_cell(cell, separator);
      for (const std::string& part : parts) {
        has_shared_part |= ++cell_count_by_part[part] > 1;
        (&part == parts.data() ? first_parts : later_parts).insert(part);
      }
    }
    const auto is_independent = [&](const std::string& part) {
      return cells.contains(part) || (first_parts.contains(part) && later_parts.contains(part));
    };
    for (const std::string& cell : cells) {
      const Names parts = split_cell(cell, separator);
      if (parts.size() < 2) continue;
      ++compound_count;
      is_followed_by_space |= cell.contains(std::string{separator, ' '});
      const bool is_decomposable = std::ranges::all_of(parts, is_independent);
      if (decomposable_count == 0) example = cell;
      if (is_decomposable) ++decomposable_count;
    }
    has_more_cells_than_parts = cells.size() > cell_count_by_part.size();
    are_all_parts_numbers = std::ranges::all_of(std::views::keys(cell_count_by_part), [](const std::string& part) {
      return part.find_first_not_of("0123456789") == std::string::npos;
    });
  }

  int compound_count = 0;      ///< Cells with several parts.
  int decomposable_count = 0;  ///< Of those, cells whose parts all occur alone or in several positions.
  std::string example;         ///< A cell with several parts, decomposable if there is one.
  bool is_followed_by_space = false;
  bool has_shared_part = false, has_more_cells_than_parts = false, are_all_parts_numbers = false;
};

bool is_tag_header(std::string_view header) { return header == "tags" || header == "keywords"; }

bool is_separator(char separator, const SeparatorStatistics& statistics, std::string_view header) {
  if (statistics.compound_count == 0) return false;
  if (separator == '|' || separator == ';' || statistics.are_all_parts_numbers) return true;
  if (separator == ',' && !statistics.is_followed_by_space && statistics.has_shared_part) return true;
  if (is_tag_header(header) && (separator == ',' || statistics.has_shared_part)) return true;
  if (is_plural_header(header) &&
      (separator == ',' ? statistics.has_shared_part : statistics.has_more_cells_than_parts))
    return true;
  // One cell such as "sea horse", beside "sea" and "horse", is too little evidence.
  const int min_count = is_plural_header(header) || separator == ',' ? 1 : 2;
  return statistics.decomposable_count >= min_count && 2 * statistics.decomposable_count >= statistics.compound_count;
}

std::optional<char> find_separator(const std::set<std::string>& cells, std::string_view header, const fs::path& file,
                                   ReadLog& log, std::string_view separators) {
  for (const char separator : separators) {
    const SeparatorStatistics statistics(cells, separator);
    if (is_separator(separator, statistics, header)) {
      log.add_note(file, fmt::format("'{}' is read as the separator of an image's labels; to keep a name whole, write "
                                     "it as [\"name\"]",
                                     separator));
      return separator;
    }
    if (statistics.decomposable_count > 0 || (statistics.compound_count > 0 && is_plural_header(header))) {
      log.add_note(file, fmt::format("'{:.100}' is read as one class; to give several labels, separate them with ';'",
                                     statistics.example));
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_plural_header(std::string_view header) {
  return is_tag_header(header) || header == "labels" || header == "classes" || header == "categories";
}

bool is_missing_value(std::string_view cell) {
  static const std::set<std::string_view> kMissingValues{"",      "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!",
                                                         "#REF!", "#VALUE!", "<NA>", "N/A",    "NA",     "NULL",
                                                         "NaN",   "n/a",     "nan",  "null"};
  return kMissingValues.contains(cell);
}

std::vector<Names> split_label_cells(const Names& cells, std::string_view header, const fs::path& file, ReadLog& log,
                                     std::string_view separators) {
  std::set<std::string> plain_cells;
  for (const std::string& cell : cells) {
    if (!is_missing_value(cell) && !is_list_literal(cell)) plain_cells.insert(cell);
  }
  const std::optional<char> separator = find_separator(plain_cells, header, file, log, separators);
  std::vector<Names> names;
  names.reserve(cells.size());
  for (const std::string& cell : cells) {
    if (is_list_literal(cell)) {
      names.push_back(parse_list_literal(cell));
    } else {
      names.push_back(separator ? split_cell(cell, *separator) : Names{cell});
    }
    std::erase_if(names.back(), is_missing_value);
  }
  return names;
}

}  // namespace impasto
