#include "pipelines/search/index_update.h"

#include <algorithm>
#include <ranges>

#include "base/directory_walk.h"
#include "data/iiif/iiif_source.h"
#include "pipelines/common/file_checksums.h"

namespace impasto {
namespace {

/// Gives a file one name, however it was reached. A file that is itself a link keeps its own name.
class PathResolver {
 public:
  std::string resolve(const fs::path& file) {
    if (const fs::path directory = file.parent_path() / "."; directory.native() != directory_.native()) {
      directory_ = directory;
      canonical_directory_ = fs::weakly_canonical(fs::absolute(directory));
    }
    return canonical_directory_ / file.filename();
  }

 private:
  fs::path directory_, canonical_directory_;
};

/// Unlike path_exists(), treats an error such as a denied permission as inconclusive.
bool is_missing(const fs::path& path) {
  std::error_code error;
  return fs::status(path, error).type() == fs::file_type::not_found;
}

}  // namespace

IndexUpdate::IndexUpdate(fs::path directory, size_t width, const std::vector<fs::path>& inputs,
                         const ImageList& listed_images, Observer& observer)
    : directory_(std::move(directory)), width_(width) {
  for (const fs::path& input : inputs) {
    if (path_exists(input) && fs::is_directory(input)) input_directories_.push_back(fs::canonical(input));
  }
  if (path_exists(directory_ / kIndexImagesFileName)) {
    file_ = std::make_unique<IndexFile>(directory_);
    file_->verify_checksum();
    require(file_->get_embeddings().width == width, "{} has embeddings of width {}, but its backbone's have width {}",
            directory_.string(), file_->get_embeddings().width, width);
    for (size_t row = 0; row < file_->size(); ++row)
      rows_by_checksum_.emplace(images_.emplace_back((*file_)[row]).checksum, row);
  }
  match_listed_images(listed_images, observer);
}

void IndexUpdate::match_listed_images(const ImageList& listed_images, Observer& observer) {
  std::unordered_map<std::string, size_t> rows_by_name;
  for (size_t row = 0; row < images_.size(); ++row) rows_by_name.emplace(images_[row].get_display_name(), row);
  states_.assign(images_.size(), RowState::unlisted);
  PathResolver resolver;
  for (size_t position = 0; position < listed_images.size(); ++position) {
    observer.progress("checking files", static_cast<int64_t>(position) + 1, static_cast<int64_t>(listed_images.size()),
                      "");
    const Sample sample = listed_images[position];
    const std::string file = resolver.resolve(sample.file);
    const auto [found, is_new] = rows_by_name.emplace(sample.iiif ? sample.iiif->url : file, images_.size());
    const size_t row = found->second;
    if (is_new) {
      images_.emplace_back();
      states_.push_back(RowState::unlisted);
    }
    if (states_[row] != RowState::unlisted) continue;  // The inputs overlap.
    IndexedImage& image = images_[row];
    image.file = file;
    if (sample.iiif) {
      image.url = sample.iiif->url;
      image.manifest_id = *listed_manifest_ids_.insert(sample.iiif->manifest_id).first;
    }
    std::optional<FileStatus> status = FileStatus::read(file);
    states_[row] = !is_new && status == image.status ? RowState::current : RowState::pending;
    if (states_[row] == RowState::current) continue;
    if (status && status->is_racy()) status = FileStatus{.size = status->size};
    pending_files_[position] = {row, status.value_or(FileStatus{})};
  }
}

std::vector<size_t> IndexUpdate::get_pending_positions() const {
  return {std::from_range, pending_files_ | std::views::keys};
}

bool IndexUpdate::try_reuse_features(size_t position, uint64_t checksum) {
  const auto found = rows_by_checksum_.find(checksum);
  if (checksum == kUnknownChecksum || found == rows_by_checksum_.end()) return false;
  const IndexedImage& source = images_[found->second];
  if (source.checksum != checksum) return false;  // That row has been updated since.
  update_row(position, checksum, source.features);
  return true;
}

void IndexUpdate::set_features(size_t position, uint64_t checksum, std::span<const float> embedding,
                               std::span<const float> gradient_descriptor) {
  const UnitVector& vector = new_vectors_.emplace_back(embedding);
  update_row(position, checksum, {vector.values, new_vectors_.emplace_back(gradient_descriptor).values, vector.norm});
}

void IndexUpdate::update_row(size_t position, uint64_t checksum, const ImageFeatures& features) {
  const auto [row, status] = pending_files_.at(position);
  IndexedImage& image = images_[row];
  if (!image.has_features()) {
    ++counts_.added;
  } else if (image.checksum != checksum) {
    ++counts_.changed;
  }
  // A file that was modified after its status was read may have another checksum than the contents that were embedded.
  const bool is_consistent = status.change_time == 0 || FileStatus::read(image.file) == status;
  image.status = status;
  image.checksum = is_consistent ? checksum : kUnknownChecksum;
  image.features = features;
  states_[row] = RowState::current;
}

void IndexUpdate::write_checkpoint() {
  IndexFile::write(directory_, width_, images_);
  file_ = std::make_unique<IndexFile>(directory_);
  size_t stored_row = 0;
  for (IndexedImage& image : images_) {
    if (image.has_features()) image.features = file_->get_features(stored_row++);
  }
  new_vectors_.clear();
}

/// A missing directory outside the inputs may be on a volume that is not mounted, so it does not count.
bool IndexUpdate::is_deleted(const IndexedImage& image) const {
  const auto contains_image = [&](const fs::path& directory) { return is_within(image.file, directory); };
  return std::ranges::any_of(input_directories_, contains_image) || path_exists(fs::path(image.file).parent_path());
}

IndexUpdate::Counts IndexUpdate::finish(Observer& observer) {
  std::unordered_set<uint64_t> listed_checksums;
  for (const auto& [image, state] : std::views::zip(images_, states_)) {
    if (state == RowState::current) listed_checksums.insert(image.checksum);
  }
  std::vector<std::string> unavailable_files;
  const auto must_remove = [&](const IndexedImage& image, RowState state) {
    if (state != RowState::unlisted) return state == RowState::pending;
    if (!image.url.empty()) return listed_manifest_ids_.contains(image.manifest_id);
    if (!is_missing(image.file)) return false;
    if (is_deleted(image) || listed_checksums.contains(image.checksum)) return true;
    unavailable_files.push_back(image.file);
    return false;
  };
  for (auto&& [image, state] : std::views::zip(images_, states_)) {
    if (!image.has_features() || !must_remove(image, state)) continue;
    image.features = {};
    ++counts_.removed;
  }
  std::ranges::sort(images_, {}, &IndexedImage::get_display_name);
  IndexFile::write(directory_, width_, images_);
  if (!unavailable_files.empty()) {
    observer.note(fmt::format("keeping {} indexed images whose directory is missing, such as {}",
                              unavailable_files.size(), unavailable_files.front()));
  }
  return counts_;
}

}  // namespace impasto
