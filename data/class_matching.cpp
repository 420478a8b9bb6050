#include "data/class_matching.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace impasto {
namespace {

struct ClassMapping {
  std::vector<int> labels;    ///< The model's label for each dataset label, or -1.
  std::string error_message;  ///< Empty if the model has every dataset class.
};

ClassMapping match_classes(const Dataset& data, const std::vector<std::string>& classes) {
  ClassMapping mapping;
  std::vector<std::string> unknown_classes;
  for (const std::string& name : data.classes) {
    const auto found = std::ranges::find(classes, name);
    mapping.labels.push_back(found == classes.end() ? -1 : static_cast<int>(found - classes.begin()));
    if (found == classes.end()) unknown_classes.push_back(name);
  }
  if (!unknown_classes.empty()) mapping.error_message = format_unknown_classes(unknown_classes, classes);
  return mapping;
}

}  // namespace

std::string format_unknown_classes(const std::vector<std::string>& unknown_names,
                                   const std::vector<std::string>& classes) {
  return fmt::format("the model has no class named {}. It has {}", join_truncated(unknown_names, 10),
                     join_truncated(classes, 20));
}

std::vector<Sample> remap_class_labels(const Dataset& data, const std::vector<std::string>& classes) {
  require_single_labels(data, "the dataset");
  require(data.labels == Dataset::Labels::classes,
          "a classifier needs images with class labels: one directory per class, or a list file");
  const ClassMapping mapping = match_classes(data, classes);
  require(mapping.error_message.empty(), "{}", mapping.error_message);
  std::vector<Sample> samples = data.samples;
  for (Sample& sample : samples) sample.label = mapping.labels[sample.label];
  return samples;
}

Dataset remap_box_labels(const Dataset& data, const std::vector<std::string>& classes, Observer& observer) {
  require(data.labels == Dataset::Labels::boxes,
          "a detector needs images with boxes: COCO JSON, a VOC directory, YOLO labels or a labeling tool's export");
  const ClassMapping mapping = match_classes(data, classes);
  if (!mapping.error_message.empty()) {
    require(std::ranges::max(mapping.labels) >= 0, "{}", mapping.error_message);
    observer.note(mapping.error_message + ", and boxes of other classes are dropped");
  }

  Dataset matched = data;
  matched.classes = classes;
  matched.category_ids.assign(classes.size(), -1);
  for (size_t data_label = 0; data_label < mapping.labels.size(); ++data_label) {
    if (mapping.labels[data_label] >= 0)
      matched.category_ids[mapping.labels[data_label]] = data.category_ids[data_label];
  }
  const auto relabel = [&](auto& boxes) {
    for (auto& box : boxes) box.label = mapping.labels[box.label];
    std::erase_if(boxes, [](const auto& box) { return box.label < 0; });
  };
  for (Sample& sample : matched.samples) {
    relabel(sample.annotations);
    relabel(sample.ground_truth);
  }
  return matched;
}

}  // namespace impasto
