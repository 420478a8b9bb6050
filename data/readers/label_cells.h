// Interprets the labels in a table's column or in a list file.
#pragma once

#include <string>
#include <vector>

#include "data/readers/read_log.h"

namespace impasto {

/// Returns whether a column's key, such as "labels", suggests several labels per cell.
bool is_plural_header(std::string_view header);

/// Returns whether `cell` is empty, a spreadsheet's error value such as #N/A, or a missing value of R or pandas.
bool is_missing_value(std::string_view cell);

/// Returns the class names in each cell. "|", ";" and lists such as ['a', 'b'] always separate names. Commas and spaces
/// also occur within names, so they separate only if the column as a whole, or its `header`, indicates it.
std::vector<std::vector<std::string>> split_label_cells(const std::vector<std::string>& cells, std::string_view header,
                                                        const fs::path& file, ReadLog& log,
                                                        std::string_view separators = "|;, ");

}  // namespace impasto
