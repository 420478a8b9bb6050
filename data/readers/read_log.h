#pragma once

#include <map>
#include <unordered_set>

#include "data/dataset.h"

namespace impasto {

inline constexpr const char* kNotAnImage = "not an image";  ///< An UnusedInput::reason.

// Descriptions for ReadLog::add_box_repair().
inline constexpr const char* kRotationRepair = "with a rotation replaced by the enclosing box";
inline constexpr const char* kCornerRepair = "with swapped corners sorted";

/// Collects the input that the readers of one dataset do not use or have to repair. Not thread-safe.
class ReadLog {
 public:
  ReadLog(fs::path dataset_path, Observer& observer) : dataset_path_(std::move(dataset_path)), observer_(observer) {}

  Observer& get_observer() const { return observer_; }

  void add_note(const fs::path& path, std::string_view message);

  /// Records an image or row that is left out because of an error, and reports it through Observer::skipped().
  void skip_record(std::string location, std::string reason, int64_t annotation_count);

  /// Records other unused input. Inputs with equal `kind` and `reason` share one note.
  void add_unused(UnusedInput input);

  /// Records a changed box. `description` completes "3 boxes ...".
  void add_box_repair(const std::string& description, const std::string& image_name);

  /// Records that a sample's image file does not exist. The sample stays, since evaluating a file of detections needs
  /// no images.
  void mark_image_missing(const fs::path& file) { missing_images_.insert(file); }

  /// Records that a reader has accounted for an annotation file.
  void mark_file_read(const fs::path& file);
  bool is_file_read(const fs::path& file) const;

  /// Reports the notes that were collected since the last call.
  void flush_notes();

  AnnotationUsage compute_usage(const Dataset& dataset) const;

 private:
  fs::path dataset_path_;
  Observer& observer_;
  std::vector<UnusedInput> unused_inputs_;
  std::map<std::pair<UnusedInput::Kind, std::string>, std::vector<std::string>> locations_by_reason_;
  std::map<std::string, std::vector<std::string>> image_names_by_repair_;
  std::unordered_set<std::string> missing_images_, read_files_;
};

/// Logs each of the per-image annotation files `names` in `directory` that is not marked as read, and marks it.
void log_unmatched_files(const fs::path& directory, const std::vector<std::string>& names,
                         int64_t (*count_file_annotations)(const fs::path&), ReadLog& log);

/// Returns the number of class labels or boxes of `sample`.
int64_t count_annotations(const Sample& sample);

}  // namespace impasto
