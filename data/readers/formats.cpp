#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/text.h"
#include "data/iiif/iiif.h"
#include "data/image/image_file.h"
#include "data/readers/image_record.h"
#include "data/readers/paths.h"
#include "data/readers/readers.h"
#include "data/readers/splits.h"
#include "data/readers/xml_file.h"
#include "data/readers/yolo_settings.h"

namespace impasto {
namespace {

using ReadFunction = Dataset (*)(const fs::path&, const DataOptions&, ReadLog&);

/// A reader and the path to pass to it.
struct Source {
  ReadFunction read;
  fs::path path;
};

bool has_annotation_extension(const fs::path& file) {
  static const std::set<std::string> kExtensions{".csv", ".json", ".jsonl", ".ods",  ".tsv", ".txt",
                                                 ".xls", ".xlsx", ".xml",   ".yaml", ".yml"};
  return kExtensions.contains(get_extension(file));
}

/// Returns the files under `directory` that lack an image extension.
std::vector<std::string> list_other_files(const fs::path& directory, const DataOptions& options) {
  try {
    return list_files(directory, std::not_fn(has_image_extension), options.excluded);
  } catch (const Error&) {  // The reader reports an inaccessible directory if it needs it.
    return {};
  }
}

Dataset read_file_by_format(const fs::path& file, const DataOptions& options, ReadLog& log) {
  log.mark_file_read(file);
  const std::string extension = get_extension(file);
  if (is_corrections_table(file)) return read_corrections_table(file, options, log);
  if (is_voc(file)) return read_voc(file, options, log);
  if (is_label_studio_file(file)) return read_label_studio(file, options, log);
  if (is_labelme_file(file)) return read_labelme(file, options, log);
  if (is_coco(file)) return read_coco(file, options, log);
  if (is_yolo(file)) return read_yolo(file, options, log);
  if (extension == ".xml") return read_cvat(file, options, log);
  if (extension == ".csv" || extension == ".tsv") return read_table(file, options, log);
  require(!extension.starts_with(".xls") && extension != ".ods", "{}: save this sheet as CSV (UTF-8)", file.string());
  if (!is_image_file(file)) return read_list(file, options, log);
  if (!options.split.empty()) fail_unknown_split(file, options.split, {});
  return open_pictures(file);
}

/// Returns the files with `extension` at the top level of `root` or in annotations/ that satisfy `predicate`.
std::vector<std::string> find_files(const fs::path& root, std::string_view extension,
                                    bool (*predicate)(const fs::path&)) {
  std::vector<std::string> files;
  for (const fs::path& directory : {root, root / "annotations"}) {
    int probed_count = 0;
    for (const std::string& name : list_files_with_extension(directory, extension)) {
      if (probed_count++ < kMaxProbedFileCount && predicate(directory / name)) files.push_back(directory / name);
    }
  }
  return files;
}

/// Detects annotations at the top level of `root` or in its conventional subdirectories.
std::optional<Source> find_source(const fs::path& root) {
  std::vector<std::string> exports = find_files(root, ".xml", is_cvat_file);
  if (is_voc(root) && exports.empty()) return Source{read_voc, root};
  if (is_coco(root)) return Source{read_coco, root};
  if (is_yolo(root)) return Source{read_yolo, root};
  exports.append_range(find_files(root, ".json", is_label_studio_file));
  // Other tables are not read unless their path is given, since they may be a catalog or predictions.
  for (const char* roboflow_name : {"_annotations.csv", "_annotations.txt", "_classes.csv"}) {
    if (path_exists(root / roboflow_name)) exports.push_back(root / roboflow_name);
  }
  require<UsageError>(exports.size() < 2, "{} has several annotation files ({}); give the path of one", root.string(),
                      join_truncated(exports, 12));
  if (!exports.empty()) return Source{read_file_by_format, exports[0]};
  if (!find_files(root, ".json", is_labelme_file).empty()) return Source{read_labelme, root};
  return std::nullopt;
}

/// Detects VOC, LabelMe or YOLO files at any depth, if there are at least half as many as images.
std::optional<Source> find_nested_source(const fs::path& root, const std::vector<std::string>& other_files,
                                         const DataOptions& options) {
  const auto has_files = [&](std::string_view extension, bool (*predicate)(const fs::path&)) {
    std::vector<std::string> names = other_files;
    std::erase_if(names, [&](const std::string& name) { return get_extension(name) != extension; });
    const auto probed_names = names | std::views::take(kMaxProbedFileCount);
    const size_t hit_count =
        std::ranges::count_if(probed_names, [&](const auto& name) { return predicate(root / name); });
    return hit_count > 0 && 2 * names.size() * hit_count / probed_names.size() >=
                                list_files(root, is_image_file, options.excluded).size();
  };
  if (has_files(".xml", is_voc_file)) return Source{read_voc, root};
  if (has_files(".json", is_labelme_file)) return Source{read_labelme, root};
  if (has_files(".txt", is_yolo_label_file)) return Source{read_yolo, root};
  return std::nullopt;
}

/// Returns the subdirectories of `root` that are datasets of their own, such as an export's train/ and valid/ or the
/// top-level directory of an archive. Returns none if there are other images, except in an unlabeled split.
std::vector<std::string> find_dataset_directories(const fs::path& root, const std::vector<std::string>& other_files,
                                                  const DataOptions& options, int max_depth = 3) {
  std::map<std::string, std::vector<std::string>> files_by_directory;
  for (const std::string& name : other_files) {
    if (const size_t slash = name.find('/'); slash != std::string::npos && has_annotation_extension(name))
      files_by_directory[name.substr(0, slash)].push_back(name.substr(slash + 1));
  }
  std::vector<std::string> directories;
  for (const auto& [name, files] : files_by_directory) {
    if (find_source(root / name) ||
        (max_depth > 1 && !find_dataset_directories(root / name, files, options, max_depth - 1).empty()))
      directories.push_back(name);
  }
  if (directories.empty()) return {};
  for (const std::string& image : list_files(root, is_image_file, options.excluded)) {
    const std::string directory = image.substr(0, image.find('/'));
    if (!std::ranges::binary_search(directories, directory) && get_standard_split(directory).empty()) return {};
  }
  return directories;
}

std::string describe_unread_file(const fs::path& file) {
  if (!has_annotation_extension(file)) return kNotAnImage;
  const std::string root_name = get_extension(file) == ".xml" ? find_xml_root_name(read_file_prefix(file)) : "";
  if (!root_name.empty() && root_name != "annotation" && root_name != "annotations")
    return fmt::format("the XML root <{:.40}> is neither VOC's nor CVAT's", root_name);
  return "not part of the layout that was read; to read labels from a file, give its path";
}

/// Logs the files among `names` that no reader has accounted for. With `only_labels`, logs only those that are named
/// after an image without boxes, since the others may belong to another split.
void log_unread_files(const fs::path& root, const std::vector<std::string>& names, const Dataset& dataset,
                      bool only_labels, ReadLog& log) {
  std::unordered_set<std::string> unannotated_stems;
  for (const Sample& sample : dataset.samples) {
    if (dataset.labels == Dataset::Labels::boxes && sample.ground_truth.empty())
      unannotated_stems.insert(sample.file.stem());
  }
  for (const std::string& name : names) {
    const fs::path file = root / name;
    if (log.is_file_read(file)) continue;

    const bool is_label =
        has_annotation_extension(file) && unannotated_stems.contains(file.stem()) && !read_file_prefix(file).empty();
    if ((only_labels && !is_label) || is_image_file(file)) continue;

    log.add_unused({UnusedInput::Kind::file, file, describe_unread_file(file), is_label ? 1 : 0});
  }
}

Dataset read_directory(const fs::path& root, const DataOptions& options, ReadLog& log);

Dataset read_dataset_directories(const fs::path& root, const std::vector<std::string>& directories,
                                 const DataOptions& options, ReadLog& log) {
  for (const std::string& name : list_directory(root)) {
    const bool is_unlabeled_split = !get_standard_split(name).empty() && !std::ranges::contains(directories, name);
    if (is_unlabeled_split && options.split.empty())
      log.add_unused({UnusedInput::Kind::file, root / name, "the split has no annotations"});
  }
  if (directories.size() == 1) return read_directory(root / directories[0], options, log);
  std::vector<Dataset> datasets;
  std::vector<std::string> prefixes;
  for (const std::string& name : select_splits(root, directories, options.split, log)) {
    datasets.push_back(read_directory(root / name, options, log));
    prefixes.push_back(name + '/');
  }
  return concatenate_datasets(std::move(datasets), prefixes, log);
}

Dataset read_directory(const fs::path& root, const DataOptions& options, ReadLog& log) {
  std::optional<Source> source = find_source(root);
  if (!source && !options.split.empty()) {
    const std::string name = find_split(list_directory(root), options.split).value_or(options.split);
    DataOptions split_options = options;
    split_options.split.clear();
    if (path_exists(root / name)) return read_dataset(root / name, split_options, log);
  }

  std::vector<std::string> other_files = list_other_files(root, options);
  Dataset dataset;
  if (source) {
    dataset = source->read(source->path, options, log);
  } else if (const auto directories = find_dataset_directories(root, other_files, options); !directories.empty()) {
    dataset = read_dataset_directories(root, directories, options, log);
    std::erase_if(other_files, [&](const std::string& name) {  // Those directories' files are logged already.
      return std::ranges::binary_search(directories, name.substr(0, name.find('/')));
    });
  } else {
    source = find_nested_source(root, other_files, options).value_or(Source{read_class_directories, root});
    dataset = source->read(source->path, options, log);
  }
  log_unread_files(root, other_files, dataset, !options.split.empty(), log);
  return dataset;
}

}  // namespace

Dataset read_dataset(const fs::path& path, const DataOptions& options, ReadLog& log) {
  if (is_iiif(path)) {
    if (!options.split.empty()) fail_unknown_split(path, options.split, {});
    return open_iiif(path, options.iiif_short_edge, log.get_observer());
  }
  if (fs::is_directory(path)) return read_directory(path, options, log);
  Dataset dataset = read_file_by_format(path, options, log);
  if (is_yaml(path)) {
    const fs::path root = get_absolute_path(path).parent_path();
    log_unread_files(root, list_other_files(root, options), dataset, true, log);
  }
  return dataset;
}

}  // namespace impasto
