// The intermediate form of the formats that identify classes by name.
#pragma once

#include "data/readers/read_log.h"

namespace impasto {

/// The class of boxes in a file that names none.
inline constexpr const char* kDefaultBoxClass = "object";

struct NamedBox {
  std::string class_name;
  Rect rect;
  bool crowd = false;
  bool difficult = false;
};

/// The annotations of one image. Several records may refer to the same image, such as the rows of a table.
struct ImageRecord {
  Sample sample;  ///< Without labels. If `id` is 0, one is assigned.
  std::string split;
  std::vector<std::string> class_names;  ///< Labels of the whole image.
  std::vector<NamedBox> boxes;
  bool has_normalized_boxes = false;            ///< Coordinates are fractions of the image size.
  std::vector<std::string> unsupported_shapes;  ///< The type of each shape that yields no box, such as "point".
  std::string error;                            ///< If not empty, the image is skipped for this reason.
};

/// Keeps the records of options.split, and sets their files with resolve_image_paths().
void select_and_locate_images(std::vector<ImageRecord>& records, const fs::path& annotation_file,
                              const DataOptions& options, ReadLog& log);

/// Returns a dataset with class labels if `records` have class names and no shapes, and otherwise one with boxes.
/// Labels follow the sorted order of the class names.
Dataset build_dataset(std::vector<ImageRecord> records, ReadLog& log);

Dataset build_unlabeled_dataset(std::vector<ImageRecord> records);

/// Assigns class names[i] to sample i. Labels follow the sorted order of the class names.
void assign_labels_by_name(Dataset& dataset, std::vector<std::string> names);

/// Removes the samples without tags, except corrections, and changes Labels::tags to Labels::classes if each has one.
void simplify_tags(Dataset& dataset);

/// Converts the sample's boxes from fractions of its size to pixels.
void scale_normalized_boxes(Sample& sample);

/// Concatenates datasets. `prefixes[i]` is prepended to the sample names of `datasets[i]`, and new ids are assigned.
Dataset concatenate_datasets(std::vector<Dataset> datasets, const std::vector<std::string>& prefixes, ReadLog& log);

}  // namespace impasto
