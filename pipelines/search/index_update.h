#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "data/image_list.h"
#include "pipelines/search/index_file.h"

namespace impasto {

/// An index in memory, while it is updated from a list of images. A `position` is an index into that list.
class IndexUpdate {
 public:
  struct Counts {
    int64_t added = 0, changed = 0, removed = 0;
  };

  /// Reads the index in `directory`, if it has images, and the status of each of `listed_images`. These were found in
  /// `inputs`.
  IndexUpdate(fs::path directory, size_t width, const std::vector<fs::path>& inputs, const ImageList& listed_images,
              Observer& observer);

  /// Returns the positions of the files that are new or whose status changed. Each must get its features from one of
  /// the next two functions, or else finish() omits it.
  std::vector<size_t> get_pending_positions() const;
  /// Returns false unless the index has an image with these contents, such as the same file before it was renamed.
  bool try_reuse_features(size_t position, uint64_t checksum);
  void set_features(size_t position, uint64_t checksum, std::span<const float> embedding,
                    std::span<const float> gradient_descriptor);

  /// Writes the progress so far. It removes no image.
  void write_checkpoint();
  /// Removes the images that are deleted or no longer readable, and writes the index.
  Counts finish(Observer& observer);

 private:
  enum class RowState : uint8_t { unlisted, pending, current };

  struct PendingFile {
    size_t row;
    FileStatus status;
  };

  void match_listed_images(const ImageList& listed_images, Observer& observer);
  void update_row(size_t position, uint64_t checksum, const ImageFeatures& features);
  bool is_deleted(const IndexedImage& image) const;

  fs::path directory_;
  size_t width_;
  std::vector<fs::path> input_directories_;
  std::unordered_set<std::string> listed_manifest_ids_;
  // Together, these two own the images' features.
  std::unique_ptr<IndexFile> file_;
  std::deque<UnitVector> new_vectors_;

  std::vector<IndexedImage> images_;
  std::vector<RowState> states_;
  std::map<size_t, PendingFile> pending_files_;  ///< By position.
  std::unordered_map<uint64_t, size_t> rows_by_checksum_;
  Counts counts_;
};

}  // namespace impasto
