#pragma once

#include "data/dataset.h"

namespace impasto {

/// An ordered list of images. For images found in directories only the names are stored, which use much less memory
/// than a Sample.
class ImageList {
 public:
  ImageList() = default;
  explicit ImageList(Dataset data) : data_(std::move(data)), size_(data_.samples.size()) {}

  /// Adds one image file, or all images under a directory, sorted by name. Skips `excluded_directory`. Files that
  /// are not images are reported to `observer`, if it is not null. `path` may also be a IIIF manifest or collection,
  /// whose images are downloaded as by open_iiif(); the call is then collective.
  void add(const fs::path& path, const fs::path& excluded_directory = {}, Observer* observer = nullptr,
           int iiif_short_edge = kDefaultIiifShortEdge);

  size_t size() const { return size_; }
  Sample operator[](size_t index) const;
  /// The dataset passed to the constructor, if any.
  const Dataset& data() const { return data_; }

 private:
  struct Directory {
    size_t first_index;
    fs::path path;
    std::vector<std::string> names;
    std::vector<Sample> samples;  ///< For a IIIF manifest or collection, instead of `path` and `names`.
  };

  Dataset data_;
  std::vector<Directory> directories_;
  size_t size_ = 0;
};

}  // namespace impasto
