#pragma once

#include <map>

#include "data/image_list.h"

namespace impasto {

/// The images of a `predict` job, at the indices that they had when it started. Unlike InputManifest, it streams its
/// files and checks only the images that have a prediction, so it needs no memory per image and does not delay the
/// start. Only the root rank accesses the files in `directory`.
class PredictionInputs {
 public:
  /// Stores the list of a new job's images. Call it on the root rank.
  static void write_list(const ImageList& images, const fs::path& directory);
  static size_t count_listed_images(const fs::path& directory);

  /// Matches `images`, which must outlive this object, with the stored list. Throws if a local image was added, or if
  /// one of the first `completed_count` has changed. `output` is the path shown in errors. Collective.
  PredictionInputs(const ImageList& images, fs::path directory, size_t completed_count, const fs::path& output,
                   Observer& observer);

  /// Includes the deleted images.
  size_t size() const { return images_.size() - late_positions_.size() + deleted_indices_.size(); }
  /// Returns the first deleted image's index that is at least `index`, or size() if there is none.
  size_t find_next_deleted(size_t index) const;
  bool is_deleted(size_t index) const { return find_next_deleted(index) == index; }
  /// Returns the message for Observer::skipped(). Call it on the root rank.
  const std::string& get_deletion_message(size_t index) const { return deletion_messages_.at(index); }
  /// `index` must not be that of a deleted image.
  Sample operator[](size_t index) const;

  /// Stores the content checksums of the images in [first, end), none of which is deleted. Collective.
  void record_checksums(size_t first, size_t end) const;
  /// Identifies the stored list. Call it on the root rank.
  uint64_t compute_list_checksum() const;

 private:
  void match_list(const fs::path& output, Observer& observer);
  void verify_contents(size_t count, const fs::path& output, Observer& observer) const;

  const ImageList& images_;
  fs::path directory_;
  std::vector<size_t> deleted_indices_;  ///< Ascending.
  /// For each IIIF image that became available after the start, and is left out: the number of other images before it.
  std::vector<size_t> late_positions_;
  std::map<size_t, std::string> deletion_messages_;
};

}  // namespace impasto
