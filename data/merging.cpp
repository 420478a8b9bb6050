#include "data/merging.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/readers/image_record.h"

namespace impasto {
namespace {

using Labels = Dataset::Labels;

/// Returns the index in `targets` of each of `names`, or -1. Case is ignored for a target that has no exact match.
std::vector<int> match_names(const std::vector<std::string>& names, const std::vector<std::string>& targets) {
  const std::set<std::string> distinct_names(names.begin(), names.end());
  std::unordered_map<std::string, int> exact, folded;
  for (int index = 0; index < std::ssize(targets); ++index) {
    const std::string target = normalize_nfc(targets[index]);
    distinct_names.contains(target) ? exact.emplace(target, index) : folded.emplace(case_fold(target), index);
  }
  std::vector<int> indices;
  indices.reserve(names.size());
  for (const std::string& name : names) {
    const auto match = folded.find(case_fold(name));
    indices.push_back(exact.contains(name) ? exact.at(name) : match != folded.end() ? match->second : -1);
  }
  return indices;
}

/// Replaces each label by new_labels[label], and removes the annotations for which that is -1.
void relabel_sample(Sample& sample, const std::vector<int>& new_labels) {
  if (sample.label >= 0) sample.label = new_labels[sample.label];
  std::set<int> tags;
  for (const int label : sample.tags) tags.insert(new_labels[label]);
  tags.erase(-1);
  sample.tags.assign(tags.begin(), tags.end());
  const auto relabel_boxes = [&](auto& boxes) {
    for (auto& box : boxes) box.label = new_labels[box.label];
    std::erase_if(boxes, [](const auto& box) { return box.label < 0; });
  };
  relabel_boxes(sample.ground_truth);
  relabel_boxes(sample.annotations);
}

void convert_labels_to_tags(Dataset& dataset) {
  for (Sample& sample : dataset.samples) {
    sample.tags = get_class_labels(sample);
    sample.label = -1;
  }
  dataset.labels = Labels::tags;
}

/// Gives each of the classes `labels` an unused category id.
void assign_category_ids(Dataset& dataset, const std::vector<int>& labels) {
  int64_t max_id = dataset.category_ids.empty() ? 0 : std::ranges::max(dataset.category_ids);
  for (const int label : labels) dataset.category_ids[label] = ++max_id;
}

/// Appends the samples and the new classes of `source`. `prefix` keeps the sample names distinct.
void append_dataset(Dataset source, const std::string& prefix, Dataset& merged) {
  std::vector<int> new_labels = match_names(source.classes, merged.classes), added_labels;
  for (size_t label = 0; label < new_labels.size(); ++label) {
    if (new_labels[label] >= 0) continue;
    added_labels.push_back(new_labels[label] = static_cast<int>(merged.classes.size()));
    merged.classes.push_back(source.classes[label]);
  }
  if (merged.labels == Labels::boxes) {
    merged.category_ids.resize(merged.classes.size());
    assign_category_ids(merged, added_labels);
  }
  for (Sample& sample : source.samples) {
    relabel_sample(sample, new_labels);
    sample.name.insert(0, prefix);
    merged.samples.push_back(std::move(sample));
  }
  merged.usage.used_count += source.usage.used_count;
  merged.usage.unused_inputs.append_range(source.usage.unused_inputs);
}

void remove_superseded_samples(std::vector<Sample>& samples) {
  if (std::ranges::none_of(samples, &Sample::is_correction)) return;
  std::vector<std::string> keys;
  std::unordered_map<std::string, size_t> last_correction_by_key;
  for (const Sample& sample : samples) {
    std::error_code error;
    const fs::path file = fs::canonical(sample.file, error);
    keys.push_back(sample.iiif || error ? get_display_name(sample) : file.string());
    if (sample.is_correction) last_correction_by_key[keys.back()] = keys.size() - 1;
  }
  std::vector<Sample> kept;
  for (size_t index = 0; index < samples.size(); ++index) {
    const auto correction = last_correction_by_key.find(keys[index]);
    if (correction == last_correction_by_key.end() || correction->second == index)
      kept.push_back(std::move(samples[index]));
  }
  samples = std::move(kept);
}

}  // namespace

Dataset merge_datasets(std::vector<Dataset> datasets) {
  require(!datasets.empty(), "merge_datasets: expected at least 1 dataset, got 0");
  if (datasets.size() == 1) return std::move(datasets[0]);
  const bool has_boxes = datasets[0].labels == Labels::boxes;
  for (size_t index = 0; index < datasets.size(); ++index) {
    const Labels labels = datasets[index].labels;
    require<UsageError>(labels != Labels::none, "cannot merge the datasets: dataset {} of {} has no labels", index + 1,
                        datasets.size());
    require<UsageError>((labels == Labels::boxes) == has_boxes,
                        "cannot merge the datasets: dataset {} has boxes, but dataset {} has labels of whole images",
                        has_boxes ? 1 : index + 1, has_boxes ? index + 1 : 1);
    if (!has_boxes) convert_labels_to_tags(datasets[index]);
  }
  Dataset merged = std::move(datasets[0]);
  for (size_t index = 1; index < datasets.size(); ++index)
    append_dataset(std::move(datasets[index]), fmt::format("dataset-{}/", index + 1), merged);
  if (!has_boxes) {
    remove_superseded_samples(merged.samples);
    simplify_tags(merged);
    return merged;
  }
  merged.coco_file.clear();
  merged.merged_category_ids.clear();
  for (int64_t id = 0; Sample& sample : merged.samples) {
    sample.id = ++id;
    sample.text_id.clear();
  }
  return merged;
}

Dataset open_datasets(const std::vector<fs::path>& paths, const DataOptions& options, Observer& observer) {
  if (paths.size() == 1) return open_dataset(paths[0], options, observer);
  DataOptions all_classes = options;
  all_classes.classes.clear();
  std::vector<Dataset> datasets;
  datasets.reserve(paths.size());
  for (const fs::path& path : paths) datasets.push_back(open_dataset(path, all_classes, observer));
  Dataset merged = merge_datasets(std::move(datasets));
  if (!options.classes.empty()) select_classes(merged, options.classes, "the merged dataset");
  return merged;
}

void set_classes(Dataset& dataset, const std::vector<std::string>& classes) {
  const std::vector<int> new_labels = match_names(dataset.classes, classes);
  if (!dataset.category_ids.empty()) {
    const std::vector<int64_t> old_ids = std::exchange(dataset.category_ids, std::vector<int64_t>(classes.size()));
    for (size_t label = 0; label < new_labels.size(); ++label) {
      if (new_labels[label] >= 0 && !dataset.merged_category_ids.contains(old_ids[label]))
        dataset.category_ids[new_labels[label]] = old_ids[label];
    }
    std::vector<int> added_labels;
    for (int label = 0; label < std::ssize(classes); ++label) {
      if (!std::ranges::contains(new_labels, label)) added_labels.push_back(label);
    }
    assign_category_ids(dataset, added_labels);
  }
  dataset.classes = classes;
  for (Sample& sample : dataset.samples) relabel_sample(sample, new_labels);
  if (dataset.labels != Labels::classes && dataset.labels != Labels::tags) return;
  convert_labels_to_tags(dataset);
  simplify_tags(dataset);
}

void select_classes(Dataset& dataset, std::vector<std::string> classes, std::string_view description) {
  for (std::string& name : classes) name = normalize_nfc(name);
  for (const std::string& name : classes) {
    require<UsageError>(std::ranges::count(classes, name) == 1, "class '{}' is selected twice", name);
    require<UsageError>(std::ranges::contains(dataset.classes, name), "{} has no class '{}'; it has {}", description,
                        name, dataset.classes.empty() ? "no labels" : join_truncated(dataset.classes, 100));
  }
  set_classes(dataset, classes);
}

}  // namespace impasto
