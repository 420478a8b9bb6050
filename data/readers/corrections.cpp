// The gallery's corrections: a row for each tag of a reviewed image, or one row with the class "(none of these)".
#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/csv.h"
#include "base/directory_walk.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/iiif/iiif.h"
#include "data/readers/image_paths.h"
#include "data/readers/image_record.h"
#include "data/readers/label_cells.h"
#include "data/readers/paths.h"
#include "data/readers/readers.h"

namespace impasto {
namespace {

constexpr std::string_view kNoneLabel = "(none of these)";

struct Header {
  char delimiter;
  int line;
  size_t file_column, class_column;
};

/// Either the column `correction` or the label kNoneLabel identifies the table, so that it survives the loss of one.
std::optional<Header> find_header(const fs::path& file) {
  constexpr int kMaxHeaderLine = 20;
  const std::string extension = get_extension(file);
  if (extension != ".csv" && extension != ".tsv" && extension != ".txt") return std::nullopt;
  if (!to_lower(read_file_prefix(file)).contains("file")) return std::nullopt;
  const std::string text = to_lower(read_text(file));
  const bool has_none_label = text.contains(kNoneLabel);
  size_t prefix_length = 0;
  for (int line = 0; line < kMaxHeaderLine && prefix_length < text.size(); ++line)
    prefix_length = text.find('\n', prefix_length) + 1;
  for (const char delimiter : {',', ';', '\t'}) {
    for (const auto& [line, cells] : parse_csv(std::string_view(text).substr(0, prefix_length), delimiter)) {
      const auto find_column = [&](const char* name) -> size_t {
        return std::ranges::find(cells, name) - cells.begin();
      };
      const Header header{delimiter, line, find_column("file"), find_column("class")};
      const bool has_correction_column = find_column("correction") < cells.size();
      if (header.file_column == cells.size() || !(has_none_label || has_correction_column)) continue;
      if (header.class_column < cells.size()) return header;
      require(!has_none_label && !text.contains("accepted") && !text.contains("added"),
              "{}:{}: a table of corrections needs the column 'class'", file.string(), line);
    }
  }
  return std::nullopt;
}

struct ReviewedImage {
  std::string name;
  std::vector<std::string> classes;
  bool has_none_label = false;
};

/// Returns the images in the order of their first rows.
std::vector<ReviewedImage> read_reviewed_images(const fs::path& file, ReadLog& log) {
  const Header header = find_header(file).value();
  const std::string text = read_text(file);
  require(to_valid_utf8(text) == text, "{}: the file is not UTF-8 text; save it as CSV UTF-8", file.string());
  std::vector<CsvRow> rows = parse_csv(text, header.delimiter);
  std::erase_if(rows, [&](const CsvRow& row) {  // Concatenated tables repeat the header.
    return row.line <= header.line || (to_lower(row.cell(header.file_column)).ends_with("file") &&
                                       to_lower(row.cell(header.class_column)) == "class");
  });
  std::vector<std::string> cells;
  cells.reserve(rows.size());
  for (const CsvRow& row : rows) cells.push_back(row.cell(header.class_column));

  std::vector<ReviewedImage> images;
  std::unordered_map<std::string, size_t> index_by_name;
  for (auto&& [row, names] : std::views::zip(rows, split_label_cells(cells, "class", file, log, "|;,"))) {
    const std::string name = row.cell(header.file_column), location = fmt::format("{}:{}", file.string(), row.line);
    if (name.empty() || names.empty()) {
      log.skip_record(location,
                      name.empty() ? "the row has no file"
                                   : fmt::format("{} has no class; if it shows none, write {}", name, kNoneLabel),
                      std::ssize(names));
      continue;
    }
    const auto [found, is_new] = index_by_name.emplace(name, images.size());
    ReviewedImage& image = is_new ? images.emplace_back(name) : images[found->second];
    for (const std::string& class_name : names) {
      if (const std::string key = to_lower(class_name); key == kNoneLabel || key == "none of these") {
        image.has_none_label = true;
      } else {  // An apostrophe protects a name such as 007 from a spreadsheet's conversions.
        image.classes.push_back(class_name.substr(class_name.size() > 1 && class_name.starts_with('\'') ? 1 : 0));
      }
    }
    require(!image.has_none_label || image.classes.empty(), "{}: {} has both {} and a class; delete one of its rows",
            location, name, kNoneLabel);
  }
  return images;
}

/// Returns a sample for each image. Its file is empty if the image is unavailable.
std::vector<Sample> locate_images(const std::vector<ReviewedImage>& images, const fs::path& file,
                                  const DataOptions& options, ReadLog& log) {
  std::vector<Sample> samples(images.size());
  std::vector<ListedImage> listed_images;
  std::vector<std::string> urls;
  for (auto&& [image, sample] : std::views::zip(images, samples)) {
    const fs::path path = image.name;
    if (is_http_url(path)) {
      urls.push_back(image.name);
    } else if (path.is_absolute() && (options.images.empty() || path_exists(path))) {
      // The table is usually in a downloads directory, where an image of the same name is another image.
      sample = {.file = path, .name = path.lexically_normal().relative_path()};
    } else {
      sample.name = normalize_name(image.name);
      listed_images.push_back({&sample});
    }
  }
  if (!listed_images.empty()) resolve_image_paths(listed_images, file, options, log);
  std::vector<Sample> downloaded = download_iiif_images(urls, options.iiif_short_edge, log.get_observer());
  for (auto next = downloaded.begin(); auto&& [image, sample] : std::views::zip(images, samples)) {
    const int64_t label_count = std::max<int64_t>(std::ssize(image.classes), 1);
    if (is_http_url(image.name)) {
      sample = std::move(*next++);
      if (sample.file.empty())
        log.add_unused({.location = image.name, .reason = "the download failed", .annotation_count = label_count});
    } else if (!path_exists(sample.file)) {
      log.skip_record(image.name, "the image file was not found; if it has moved, pass its directory with --images",
                      label_count);
      sample.file.clear();
    }
  }
  return samples;
}

}  // namespace

bool is_corrections_table(const fs::path& file) { return find_header(file).has_value(); }

Dataset read_corrections_table(const fs::path& file, const DataOptions& options, ReadLog& log) {
  const std::vector<ReviewedImage> images = read_reviewed_images(file, log);
  std::vector<Sample> samples = locate_images(images, file, options, log);

  // Spreadsheets capitalize typed words, so names that differ only in case are one class, with its first spelling.
  std::map<std::string, std::string> name_by_key;
  for (const ReviewedImage& image : images) {
    for (const std::string& name : image.classes) name_by_key.emplace(case_fold(name), name);
  }
  Dataset dataset{.labels = Dataset::Labels::tags};
  std::unordered_map<std::string, int> label_by_key;
  for (const auto& [key, name] : name_by_key) {
    label_by_key.emplace(key, dataset.classes.size());
    dataset.classes.push_back(name);
  }
  for (auto&& [image, sample] : std::views::zip(images, samples)) {
    if (sample.file.empty()) continue;
    std::set<int> tags;
    for (const std::string& name : image.classes) tags.insert(label_by_key.at(case_fold(name)));
    sample.tags.assign(tags.begin(), tags.end());
    sample.is_correction = true;
    dataset.samples.push_back(std::move(sample));
  }
  simplify_tags(dataset);
  return dataset;
}

}  // namespace impasto
