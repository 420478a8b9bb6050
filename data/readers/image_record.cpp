#include "data/readers/image_record.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/unicode.h"
#include "data/readers/image_paths.h"
#include "data/readers/splits.h"

namespace impasto {
namespace {

/// Sets dataset.classes to the distinct `names`, sorted, and returns the label of each name.
std::vector<int> assign_classes(Dataset& dataset, std::vector<std::string> names) {
  for (std::string& name : names) name = normalize_nfc(name);
  const std::set<std::string> distinct_names(names.begin(), names.end());
  dataset.classes.assign(distinct_names.begin(), distinct_names.end());
  std::vector<int> labels;
  labels.reserve(names.size());
  for (const std::string& name : names)
    labels.push_back(std::ranges::lower_bound(dataset.classes, name) - dataset.classes.begin());
  return labels;
}

/// Merges the records of each image into its first one.
std::vector<ImageRecord> merge_records(std::vector<ImageRecord> records) {
  std::vector<ImageRecord> merged;
  std::unordered_map<std::string, size_t> index_by_file;
  for (ImageRecord& record : records) {
    const auto [found, is_new] = index_by_file.emplace(record.sample.file, merged.size());
    if (is_new) {
      merged.push_back(std::move(record));
      continue;
    }
    ImageRecord& first = merged[found->second];
    first.class_names.append_range(record.class_names);
    first.boxes.append_range(record.boxes);
    first.unsupported_shapes.append_range(record.unsupported_shapes);
    if (first.error.empty()) first.error = record.error;
  }
  return merged;
}

bool has_conflicting_classes(const std::vector<ImageRecord>& records) {
  std::unordered_map<std::string_view, std::string_view> class_by_file;
  for (const ImageRecord& record : records) {
    for (const std::string& name : record.class_names) {
      if (class_by_file.emplace(record.sample.file.native(), name).first->second != name) return true;
    }
  }
  return false;
}

Dataset build_classification_dataset(std::vector<ImageRecord> records, ReadLog& log) {
  // A repeated row with the same class stays a sample of its own, since lists repeat rows to balance their classes.
  if (has_conflicting_classes(records)) records = merge_records(std::move(records));
  std::erase_if(records, [&](const ImageRecord& record) {
    if (record.error.empty() && !record.class_names.empty()) return false;
    log.skip_record(record.sample.name, record.error.empty() ? "it has no class" : record.error,
                    record.error.empty() ? 0 : std::max<int64_t>(std::ssize(record.class_names), 1));
    return true;
  });
  std::vector<std::string> names;
  for (const ImageRecord& record : records) names.append_range(record.class_names);
  Dataset dataset{.labels = Dataset::Labels::tags};
  const std::vector<int> labels = assign_classes(dataset, std::move(names));
  auto first_label = labels.begin();
  for (ImageRecord& record : records) {
    const std::set<int> tags(first_label, first_label + std::ssize(record.class_names));
    first_label += std::ssize(record.class_names);
    dataset.samples.emplace_back(std::move(record.sample)).tags.assign(tags.begin(), tags.end());
  }
  simplify_tags(dataset);
  return dataset;
}

/// Returns whether `record` can be used, and logs its unused annotations.
bool account_for_record(const ImageRecord& record, ReadLog& log) {
  const std::string& name = record.sample.name;
  if (!record.error.empty()) {
    log.skip_record(name, record.error, std::ssize(record.boxes) + 1);
    return false;
  }
  if (record.boxes.empty() && !record.unsupported_shapes.empty()) {  // It has objects, so it is not a negative example.
    log.skip_record(name, fmt::format("its shapes, of type {:.40}, define no box", record.unsupported_shapes[0]),
                    std::ssize(record.unsupported_shapes));
    return false;
  }
  for (const std::string& type : record.unsupported_shapes)
    log.add_unused({.location = name, .reason = fmt::format("a shape of type {:.40} defines no box", type)});
  if (!record.class_names.empty())
    log.add_unused({.location = name, .reason = "a dataset with boxes has no labels of whole images"});
  return true;
}

Dataset build_detection_dataset(std::vector<ImageRecord> records, ReadLog& log) {
  Dataset dataset{.labels = Dataset::Labels::boxes};
  std::vector<std::string> names;
  std::unordered_set<std::string> files_with_normalized_boxes;
  int64_t id = 0;
  for (ImageRecord& record : merge_records(std::move(records))) {
    ++id;
    if (!account_for_record(record, log)) continue;
    Sample& sample = dataset.samples.emplace_back(std::move(record.sample));
    if (sample.id == 0) sample.id = id;
    if (record.has_normalized_boxes) files_with_normalized_boxes.insert(sample.file);
    for (auto& [class_name, rect, crowd, difficult] : record.boxes) {
      sample.ground_truth.push_back({.rect = rect, .crowd = crowd, .difficult = difficult, .area = rect.area()});
      names.push_back(std::move(class_name));
    }
  }
  const std::vector<int> labels = assign_classes(dataset, std::move(names));
  for (int label = 0; label < std::ssize(dataset.classes); ++label) dataset.category_ids.push_back(label + 1);
  auto label = labels.begin();
  for (Sample& sample : dataset.samples) {
    for (GroundTruthBox& box : sample.ground_truth) box.label = *label++;
  }
  read_missing_sizes(dataset, log);
  for (Sample& sample : dataset.samples) {
    if (files_with_normalized_boxes.contains(sample.file)) scale_normalized_boxes(sample);
  }
  return dataset;
}

}  // namespace

void select_and_locate_images(std::vector<ImageRecord>& records, const fs::path& annotation_file,
                              const DataOptions& options, ReadLog& log) {
  std::set<std::string> splits;
  for (const ImageRecord& record : records) {
    if (!record.split.empty()) splits.insert(record.split);
  }
  select_splits(annotation_file, {splits.begin(), splits.end()}, options.split, log);
  std::erase_if(records, [&](const ImageRecord& record) {
    if (options.split.empty()) return false;
    if (record.split.empty()) log.add_unused({.location = record.sample.name, .reason = "the split is not given"});
    return !is_same_split(record.split, options.split);
  });
  std::vector<ListedImage> images;
  images.reserve(records.size());
  for (ImageRecord& record : records) images.push_back({&record.sample, record.split});
  resolve_image_paths(images, annotation_file, options, log);
}

Dataset build_dataset(std::vector<ImageRecord> records, ReadLog& log) {
  const auto has_classes = [](const ImageRecord& record) { return !record.class_names.empty(); };
  const auto has_shapes = [](const auto& record) {
    return !record.boxes.empty() || !record.unsupported_shapes.empty();
  };
  const bool is_classification = std::ranges::any_of(records, has_classes) && std::ranges::none_of(records, has_shapes);
  return is_classification ? build_classification_dataset(std::move(records), log)
                           : build_detection_dataset(std::move(records), log);
}

Dataset build_unlabeled_dataset(std::vector<ImageRecord> records) {
  Dataset dataset;
  dataset.samples.reserve(records.size());
  for (ImageRecord& record : records) dataset.samples.push_back(std::move(record.sample));
  return dataset;
}

void assign_labels_by_name(Dataset& dataset, std::vector<std::string> names) {
  const std::vector<int> labels = assign_classes(dataset, std::move(names));
  for (auto&& [sample, label] : std::views::zip(dataset.samples, labels)) sample.label = label;
  dataset.labels = Dataset::Labels::classes;
}

void simplify_tags(Dataset& dataset) {
  std::erase_if(dataset.samples, [](const Sample& sample) { return sample.tags.empty() && !sample.is_correction; });
  if (std::ranges::any_of(dataset.samples, [](const Sample& sample) { return sample.tags.size() != 1; })) return;
  for (Sample& sample : dataset.samples) sample.label = std::exchange(sample.tags, {}).front();
  dataset.labels = Dataset::Labels::classes;
}

void scale_normalized_boxes(Sample& sample) {
  for (GroundTruthBox& box : sample.ground_truth) {
    box.rect = box.rect.scaled(sample.size.width, sample.size.height);
    box.area = box.rect.area();
  }
}

Dataset concatenate_datasets(std::vector<Dataset> datasets, const std::vector<std::string>& prefixes, ReadLog& log) {
  std::vector<ImageRecord> records;
  for (auto&& [dataset, prefix] : std::views::zip(datasets, prefixes)) {
    for (Sample& sample : dataset.samples) {
      ImageRecord record{.sample = {.file = sample.file, .name = prefix + sample.name, .size = sample.size}};
      if (sample.label >= 0) sample.tags = {sample.label};
      for (const int label : sample.tags) record.class_names.push_back(dataset.classes[label]);
      for (const GroundTruthBox& box : sample.ground_truth)
        record.boxes.push_back({dataset.classes[box.label], box.rect, box.crowd, box.difficult});
      records.push_back(std::move(record));
    }
  }
  return build_dataset(std::move(records), log);
}

}  // namespace impasto
