#include "data/image_list.h"

#include <algorithm>

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/text.h"
#include "data/iiif/iiif.h"
#include "data/image/image_file.h"
#include "data/readers/read_log.h"

namespace impasto {

void ImageList::add(const fs::path& path, const fs::path& excluded_directory, Observer* observer, int iiif_short_edge) {
  if (is_iiif(path)) {
    Observer silent_observer;
    Dataset images = open_iiif(path, iiif_short_edge, observer != nullptr ? *observer : silent_observer);
    directories_.push_back({.first_index = size_, .samples = std::move(images.samples)});
    size_ += directories_.back().samples.size();
    return;
  }
  require(path_exists(path), "{}: no such file or directory", path.string());
  std::vector<std::string> other_files;
  const auto filter = [&](const fs::path& file) {
    const bool is_image = is_image_file(file);
    if (!is_image && observer != nullptr && get_extension(file) != ".xmp") other_files.push_back(file);
    return is_image;
  };
  Directory directory = fs::is_directory(path) ? Directory{size_, path, list_files(path, filter, excluded_directory)}
                                               : Directory{size_, path.parent_path(), {path.filename()}};
  if (!other_files.empty()) {
    std::ranges::sort(other_files);
    ReadLog log(path, *observer);
    for (const std::string& file : other_files) log.add_unused({UnusedInput::Kind::file, file, kNotAnImage});
    log.flush_notes();
  }
  require(!directory.names.empty(), "{}: the directory contains no images", path.string());
  size_ += directory.names.size();
  directories_.push_back(std::move(directory));
}

Sample ImageList::operator[](size_t index) const {
  if (index < data_.samples.size()) return data_.samples[index];
  const Directory& directory = *std::prev(std::ranges::upper_bound(directories_, index, {}, &Directory::first_index));
  if (!directory.samples.empty()) return directory.samples.at(index - directory.first_index);
  const std::string& name = directory.names.at(index - directory.first_index);
  return {.file = directory.path / name, .name = name};
}

}  // namespace impasto
