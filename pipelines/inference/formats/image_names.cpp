#include "pipelines/inference/formats/image_names.h"

#include <algorithm>

#include "base/directory_walk.h"
#include "base/error.h"
#include "data/iiif/iiif_source.h"

namespace impasto {

ImageNames::ImageNames(const ImageList& images) {
  for (size_t index = 0; index < images.size(); ++index) {
    const Sample sample = images[index];
    if (sample.iiif) continue;
    const fs::path file = get_absolute_path(sample);
    const std::string& path = file.native();
    // An input directory counts as a whole, even if all of its images are in one subdirectory.
    const fs::path directory = path.ends_with('/' + sample.name)
                                   ? fs::path(path.substr(0, path.size() - sample.name.size())).parent_path()
                                   : file.parent_path();
    if (root_.empty()) root_ = directory;
    while (root_.has_relative_path() && !is_within(directory, root_)) root_ = root_.parent_path();
  }
}

fs::path ImageNames::get_absolute_path(const Sample& sample) const {
  return (working_directory_ / sample.file).lexically_normal();
}

fs::path ImageNames::get_relative_path(const Sample& sample) const {
  return get_absolute_path(sample).lexically_relative(root_);
}

std::string ImageNames::get_url(const Sample& sample, const std::string& base_url) const {
  if (sample.iiif) return sample.iiif->url;
  return base_url + percent_encode((root_.filename() / get_relative_path(sample)).native());
}

std::string get_base_url(const PredictJob& job, const std::string& default_url) {
  if (job.base_url.empty()) return default_url;
  return job.base_url.ends_with('/') ? job.base_url : job.base_url + '/';
}

std::string percent_encode(std::string_view text, std::string_view kept_characters) {
  std::string encoded;
  for (const char character : text) {
    const auto byte = static_cast<uint8_t>(character);
    if ((byte < 0x80 && std::isalnum(byte) != 0) || std::string_view("-._~").contains(character) ||
        kept_characters.contains(character)) {
      encoded += character;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace impasto
