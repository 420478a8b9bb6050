#include "pipelines/inference/prediction_inputs.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <unordered_set>

#include "base/checksum.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "distributed/host_collectives.h"
#include "pipelines/common/file_checksums.h"

namespace impasto {

namespace {

constexpr const char* kImageListName = "pictures";
/// An array of 64-bit checksums by image index. The file may be shorter than the list, or absent.
constexpr const char* kChecksumsName = "checksums";

std::string describe_image(const Sample& image) {
  struct stat status{};
  if (stat(image.file.c_str(), &status) != 0) return JsonValue(image.name).dump() + ", missing";
  return fmt::format("{}, {} bytes, written at {}.{:09}", JsonValue(image.name).dump(), status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string_view get_quoted_name(std::string_view description) {
  return description.substr(0, description.rfind('"') + 1);
}

std::unordered_set<std::string> read_quoted_names(const fs::path& list_file) {
  std::unordered_set<std::string> names;
  std::ifstream list(list_file);
  for (std::string line; std::getline(list, line);) names.emplace(get_quoted_name(line));
  return names;
}

}  // namespace

void PredictionInputs::write_list(const ImageList& images, const fs::path& directory) {
  AtomicFileWriter list(directory / kImageListName);
  for (size_t index = 0; index < images.size(); ++index) list.write(describe_image(images[index]) + '\n');
  list.commit();
}

size_t PredictionInputs::count_listed_images(const fs::path& directory) {
  std::ifstream list(directory / kImageListName);
  return std::count(std::istreambuf_iterator<char>(list), {}, '\n');
}

PredictionInputs::PredictionInputs(const ImageList& images, fs::path directory, size_t completed_count,
                                   const fs::path& output, Observer& observer)
    : images_(images), directory_(std::move(directory)) {
  run_on_root_rank([&] {
    match_list(output, observer);
    verify_contents(completed_count, output, observer);
  });
  deleted_indices_ = all_gather_values(deleted_indices_);
  late_positions_ = all_gather_values(late_positions_);
  for (const auto& [index, message] : deletion_messages_) observer.skipped(message);
}

void PredictionInputs::match_list(const fs::path& output, Observer& observer) {
  std::ifstream list(directory_ / kImageListName);
  size_t matched_count = 0;
  std::string first_deleted_name;
  std::unordered_set<std::string> listed_names;
  const auto skip_late_images = [&] {
    for (; matched_count < images_.size() && images_[matched_count].iiif; ++matched_count) {
      if (listed_names.empty()) listed_names = read_quoted_names(directory_ / kImageListName);
      const Sample image = images_[matched_count];
      if (listed_names.contains(JsonValue(image.name).dump())) return;
      observer.skipped(fmt::format("{}: it was not available when the job started", get_display_name(image)));
      late_positions_.push_back(matched_count - late_positions_.size());
    }
  };
  for (std::string line; std::getline(list, line);) {
    skip_late_images();
    const std::string_view name = get_quoted_name(line);
    if (matched_count < images_.size() && JsonValue(images_[matched_count].name).dump() == name) {
      ++matched_count;
      continue;
    }
    if (deleted_indices_.empty()) first_deleted_name = name;
    deleted_indices_.push_back(matched_count - late_positions_.size() + deleted_indices_.size());
    deletion_messages_[deleted_indices_.back()] = fmt::format("{}: deleted since the job started", name);
  }
  skip_late_images();
  if (matched_count < images_.size()) {
    fail("cannot resume {}: {} was added or moved since the start. Remove it, or restart with --overwrite alone",
         output.string(), images_[matched_count].file.string());
  }
  if (!deleted_indices_.empty())
    report_missing_files(output, "images", deleted_indices_.size(), size(), first_deleted_name, observer);
}

void PredictionInputs::verify_contents(size_t count, const fs::path& output, Observer& observer) const {
  constexpr size_t kBlockSize = 1 << 14;
  std::ifstream list(directory_ / kImageListName), checksum_file(directory_ / kChecksumsName, std::ios::binary);
  Observer silent_observer;
  for (size_t first = 0; first < count; first += kBlockSize) {
    std::vector<uint64_t> stored(std::min(kBlockSize, count - first), kUnknownChecksum);
    checksum_file.read(reinterpret_cast<char*>(stored.data()), std::ssize(stored) * std::streamsize{sizeof(uint64_t)});
    const auto get_file = [&](size_t offset) {
      return is_deleted(first + offset) ? fs::path() : (*this)[first + offset].file;
    };
    const std::vector<uint64_t> current = compute_file_checksums(stored.size(), get_file, silent_observer);
    std::string line;
    for (size_t offset = 0; offset < stored.size() && std::getline(list, line); ++offset) {
      if (is_deleted(first + offset) || current[offset] == kUnknownChecksum) continue;
      const Sample image = (*this)[first + offset];
      // Without a stored checksum, the file's size and modification time decide.
      require(stored[offset] != kUnknownChecksum ? current[offset] == stored[offset] : describe_image(image) == line,
              "cannot resume {}: {} has changed since its prediction. Restore or delete it, or restart with "
              "--overwrite alone",
              output.string(), image.file.string());
    }
    observer.progress("comparing the images", static_cast<int64_t>(first + stored.size()), static_cast<int64_t>(count),
                      "");
  }
}

size_t PredictionInputs::find_next_deleted(size_t index) const {
  const auto next = std::ranges::lower_bound(deleted_indices_, index);
  return next != deleted_indices_.end() ? *next : size();
}

Sample PredictionInputs::operator[](size_t index) const {
  const size_t position = index - (std::ranges::lower_bound(deleted_indices_, index) - deleted_indices_.begin());
  return images_[position + (std::ranges::upper_bound(late_positions_, position) - late_positions_.begin())];
}

void PredictionInputs::record_checksums(size_t first, size_t end) const {
  Observer silent_observer;
  const std::vector<uint64_t> checksums =
      compute_file_checksums(end - first, [&](size_t offset) { return (*this)[first + offset].file; }, silent_observer);
  run_on_root_rank([&] {
    const fs::path path = directory_ / kChecksumsName;
    std::ofstream file(path, std::ios::binary | std::ios::app);
    require(file.is_open(), "cannot write {}", path.string());
    fs::resize_file(path, first * sizeof(uint64_t));  // Pads with kUnknownChecksum.
    file.write(reinterpret_cast<const char*>(checksums.data()),
               std::ssize(checksums) * std::streamsize{sizeof(uint64_t)});
    require(file.flush().good(), "cannot write {}: {}", path.string(), std::strerror(errno));
  });
}

uint64_t PredictionInputs::compute_list_checksum() const { return compute_file_checksum(directory_ / kImageListName); }

}  // namespace impasto
