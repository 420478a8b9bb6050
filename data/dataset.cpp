#include "data/dataset.h"

#include <algorithm>
#include <map>

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/iiif/iiif.h"
#include "data/iiif/iiif_source.h"
#include "data/image/image_file.h"
#include "data/image_list.h"
#include "data/merging.h"
#include "data/readers/box_repair.h"
#include "data/readers/image_record.h"
#include "data/readers/readers.h"

namespace impasto {
namespace {

/// Merges classes of boxes that have the same name into the one with the most boxes. Roboflow, for one, adds an empty
/// parent category that may be named like a class.
void merge_duplicate_classes(Dataset& dataset, const fs::path& path, ReadLog& log) {
  std::vector<int64_t> box_counts(dataset.classes.size());
  for (const Sample& sample : dataset.samples) {
    for (const GroundTruthBox& box : sample.ground_truth) ++box_counts[box.label];
  }
  std::map<std::string, size_t> kept_label_by_name;
  for (size_t label = 0; label < dataset.classes.size(); ++label) {
    size_t& kept_label = kept_label_by_name.emplace(dataset.classes[label], label).first->second;
    if (box_counts[label] > box_counts[kept_label]) kept_label = label;
  }
  if (kept_label_by_name.size() == dataset.classes.size()) return;
  std::vector<std::string> classes, merged_names;
  for (size_t label = 0; label < dataset.classes.size(); ++label) {
    const size_t kept_label = kept_label_by_name[dataset.classes[label]];
    (label == kept_label ? classes : merged_names).push_back(dataset.classes[label]);
    if (label != kept_label)
      dataset.merged_category_ids[dataset.category_ids[label]] = dataset.category_ids[kept_label];
  }
  log.add_note(path, "categories with the same name are read as one class: " + join_truncated(merged_names, 10));
  set_classes(dataset, classes);
}

void check_class_names(const Dataset& dataset, const fs::path& path, Observer& observer) {
  std::map<std::string, std::string> first_name_by_key;
  for (const std::string& name : dataset.classes) {
    require(to_valid_utf8(name) == name, "{}: the class name '{}' is not in UTF-8", path.string(), to_valid_utf8(name));
    std::string key = case_fold(name);
    key.erase(key.find_last_not_of(" .,;") + 1);
    if (const auto [first, is_new] = first_name_by_key.emplace(key, name); !is_new) {
      observer.note(fmt::format("{}: '{}' and '{}' are read as two classes", path.string(), first->second, name));
    }
  }
}

/// Describes the input that loses the most annotations.
std::string describe_unused_input(const AnnotationUsage& usage) {
  if (usage.unused_inputs.empty()) return "";
  std::map<std::string_view, int64_t> count_by_reason;
  for (const UnusedInput& input : usage.unused_inputs) count_by_reason[input.reason] += input.annotation_count;
  const UnusedInput& input = *std::ranges::max_element(
      usage.unused_inputs, {}, [&](const UnusedInput& item) { return count_by_reason[item.reason]; });
  return fmt::format(" ({}: {})", input.location, input.reason);
}

}  // namespace

Dataset open_dataset(const fs::path& path, const DataOptions& options, Observer& observer) try {
  require(is_http_url(path) || path_exists(path), "{}: no such file or directory", path.string());
  ReadLog log(path, observer);
  Dataset dataset = read_dataset(path, options, log);
  for (std::string& name : dataset.classes) name = normalize_nfc(name);
  merge_duplicate_classes(dataset, path, log);
  repair_boxes(dataset, path, log);
  dataset.usage = log.compute_usage(dataset);
  log.flush_notes();
  require(!dataset.samples.empty(), "{}: the dataset contains no usable images{}", path.string(),
          describe_unused_input(dataset.usage));
  const auto has_boxes = [](const Sample& sample) { return !sample.ground_truth.empty(); };
  if (dataset.labels == Dataset::Labels::boxes && std::ranges::none_of(dataset.samples, has_boxes))
    log.add_note(path, "none of its images has a box");
  if (!options.classes.empty()) select_classes(dataset, options.classes, path.string());
  check_class_names(dataset, path, observer);
  clip_boxes(dataset, log);
  log.flush_notes();
  return dataset;
} catch (const fs::filesystem_error& error) {
  fail("{}: cannot access {}: {}", path.string(), error.path1().string(), error.code().message());
}

std::string get_display_name(const Sample& sample) { return sample.iiif ? sample.iiif->url : sample.file.string(); }

void require_single_labels(const Dataset& dataset, std::string_view description) {
  const auto has_several_labels = [](const Sample& sample) { return sample.tags.size() > 1; };
  const auto example = std::ranges::find_if(dataset.samples, has_several_labels);
  if (example == dataset.samples.end()) {
    require(dataset.labels != Dataset::Labels::tags,
            "{}: some corrections are \"None of these\", but this method needs one class per image; use --method auto",
            description);
    return;
  }
  std::vector<std::string> names;
  names.reserve(example->tags.size());
  for (const int label : example->tags) names.push_back(dataset.classes[label]);
  fail(
      "{}: {} of {} images have several labels, such as {} ({}), but a classifier is trained and evaluated on one "
      "class per image; remove those images, or use --classes to select classes that exclude each other",
      description, std::ranges::count_if(dataset.samples, has_several_labels), dataset.samples.size(), example->name,
      join_truncated(names, 5));
}

void require_trainable(const Dataset& dataset, std::string_view description) {
  require_single_labels(dataset, description);
  require_used_annotations(dataset, description);
}

void require_used_annotations(const Dataset& dataset, std::string_view description) {
  const AnnotationUsage& usage = dataset.usage;
  const int64_t unused_count = usage.count_unused();
  if (unused_count <= usage.used_count) return;
  fail(
      "{}: {} of {} annotations are unused{}; `impasto check` lists them. To train on the rest, add "
      "--allow-unused-annotations",
      description, unused_count, unused_count + usage.used_count, describe_unused_input(usage));
}

Dataset open_pictures(const fs::path& path, const fs::path& excluded, Observer* observer, int iiif_short_edge) {
  ImageList list;
  list.add(path, excluded, observer, iiif_short_edge);
  Dataset dataset;
  dataset.samples.reserve(list.size());
  for (size_t index = 0; index < list.size(); ++index) dataset.samples.push_back(list[index]);
  return dataset;
}

Orientation read_annotation_orientation(const Sample& sample) {
  if (sample.size == Size{}) return {};
  const ImageHeader header = read_image_header(sample.file);
  const Size oriented_size = header.oriented_size();
  if (sample.size == oriented_size) return {};
  require<UnreadableFile>(sample.size == header.stored_size, "{}: the image is {}x{}, but was annotated as {}x{}",
                          sample.file.string(), oriented_size.width, oriented_size.height, sample.size.width,
                          sample.size.height);
  return header.orientation;
}

std::vector<Annotation> get_resized_annotations(const Sample& sample, Size size) {
  const Orientation orientation = read_annotation_orientation(sample);
  const Rect bounds = Rect::from_size(orientation.apply(sample.size));
  std::vector<Annotation> annotations = sample.annotations;
  for (Annotation& annotation : annotations) {
    const double scale_x = size.width / bounds.width;
    const double scale_y = size.height / bounds.height;
    annotation.box = orientation.apply(Rect::from_box(annotation.box), sample.size).scaled(scale_x, scale_y).corners();
    annotation.area *= scale_x * scale_y;
  }
  return annotations;
}

}  // namespace impasto
