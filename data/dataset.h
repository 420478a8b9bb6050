// The common representation of all dataset formats (the command line's DATA argument).
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/observer.h"
#include "data/annotation_usage.h"
#include "data/box.h"
#include "data/image/image.h"
#include "data/image/orientation.h"

namespace impasto {

/// A training box: clipped to its image, with a positive area.
struct Annotation {
  Box box;
  int label = 0;  ///< Index into Dataset::classes.
  bool crowd = false;
  bool difficult = false;
  double area = 0;
};

/// An annotated box, not clipped to its image. Detections are evaluated against these.
struct GroundTruthBox {
  Rect rect;
  int label = 0;
  bool crowd = false;
  bool difficult = false;
  double area = 0;  ///< For COCO, the area of the segmentation mask.
};

struct IiifSource;  // See data/iiif/iiif_source.h.

/// The short edge at which images are requested from IIIF servers by default: twice a classifier's input size. Jobs
/// that use the same size share the downloaded files, and therefore their embeddings.
inline constexpr int kDefaultIiifShortEdge = 448;

struct Sample {
  fs::path file;
  std::string name;       ///< Path relative to the dataset, with forward slashes.
  int label = -1;         ///< Index into Dataset::classes, if the dataset has class labels.
  std::vector<int> tags;  ///< Indices into Dataset::classes, if the dataset has Labels::tags.
  // The remaining fields are set only if the dataset has boxes.
  int64_t id = 0;
  std::string text_id;                  ///< The COCO image id, if it is not an integer. `id` is then its hash.
  Size size;                            ///< Annotated size, which may predate the EXIF orientation.
  std::vector<Annotation> annotations;  ///< Relative to `size`. See get_resized_annotations().
  std::vector<GroundTruthBox> ground_truth;
  // These two fields are independent of boxes.
  /// A person reviewed this artwork in the gallery. If it has no label and no tags, it shows none of the classes.
  bool is_correction = false;
  std::shared_ptr<const IiifSource> iiif;  ///< Set if `file` is a cached copy of an image on a IIIF server.
};

/// Returns the name by which outputs and messages refer to the image: its URL if it is from IIIF, and otherwise `file`.
std::string get_display_name(const Sample& sample);

/// Returns the sample's class label or its tags.
inline std::vector<int> get_class_labels(const Sample& sample) {
  return sample.label >= 0 ? std::vector{sample.label} : sample.tags;
}

struct Dataset {
  /// With `classes`, each image has exactly one class. With `tags`, some image has several, or is a correction with
  /// none.
  enum class Labels { none, classes, boxes, tags };

  Labels labels = Labels::none;
  std::vector<std::string> classes;
  std::vector<int64_t> category_ids;  ///< For boxes: each class's id in the annotation file.
  std::vector<Sample> samples;
  fs::path coco_file;  ///< The annotation file, if it is COCO JSON.
  /// Maps the id of each category that repeats another's name to the id in `category_ids` that replaces it.
  std::map<int64_t, int64_t> merged_category_ids;
  AnnotationUsage usage;
};

struct DataOptions {
  fs::path images;                   ///< Image directory, if it is not next to the annotation file.
  std::string split;                 ///< Selects one of a directory's lists, annotation files or subdirectories.
  std::vector<std::string> classes;  ///< Keep only these, in this order. Empty keeps all.
  fs::path excluded;                 ///< Directory to skip: the job's own output directory.
  int iiif_short_edge = kDefaultIiifShortEdge;  ///< The minimum to request from a IIIF server. 0 is the full size.
};

/// Reads any of the formats in docs/data.md. Other directories are read as unlabeled images, with Labels::none. Input
/// that is not used is reported to `observer` and listed in Dataset::usage.
Dataset open_dataset(const fs::path& path, const DataOptions& options, Observer& observer);

/// Throws if `dataset` has Labels::tags. `description` names it in the message, such as "the photos".
void require_single_labels(const Dataset& dataset, std::string_view description);

/// Like require_single_labels(), but also throws if most of the dataset's annotations are unused.
void require_trainable(const Dataset& dataset, std::string_view description);

/// Lists one image file, or all images under a directory, sorted by name. Directory names are not used as labels.
/// Files that are not images are reported to `observer`, if it is not null. `path` may also be a IIIF manifest or
/// collection, whose images are downloaded; the call is then collective.
Dataset open_pictures(const fs::path& path, const fs::path& excluded = {}, Observer* observer = nullptr,
                      int iiif_short_edge = kDefaultIiifShortEdge);

/// Returns the transform from the sample's annotation coordinates to its EXIF-oriented image. Reads the image header,
/// and throws UnreadableFile if `sample.size` equals neither the stored size nor the oriented size.
Orientation read_annotation_orientation(const Sample& sample);

/// Returns the sample's annotations in the coordinates of its EXIF-oriented image resized to `size`. Reads and throws
/// like read_annotation_orientation().
std::vector<Annotation> get_resized_annotations(const Sample& sample, Size size);

}  // namespace impasto
