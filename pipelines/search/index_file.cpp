#include "pipelines/search/index_file.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/checksum.h"
#include "base/directory_walk.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "models/json_config.h"
#include "pipelines/search/gradient_descriptor.h"

namespace impasto {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int kFormatVersion = 1;
constexpr const char* kVersionKey = "impasto_index";

// images.bin is a Header, the embeddings, the gradient descriptors, a Record for each image, the text, and the checksum
// of all these. The text is null-terminated strings: the directory's path, then each image's file, URL and manifest ID.
struct alignas(64) Header {
  uint64_t row_count, width, text_size;
  uint64_t reserved[5];
};

struct Record {
  FileStatus status;
  uint64_t checksum;
  uint64_t text_offset;
  double embedding_norm;
};

template <class T>
std::string_view get_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

template <class T>
T read_value(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

/// Removes a null-terminated string from the front of `text`, and returns it.
std::string take_string(std::string_view& text) {
  const std::string_view string = text.substr(0, text.find('\0'));
  text.remove_prefix(std::min(string.size() + 1, text.size()));
  return std::string(string);
}

MappedFile map_images_file(const fs::path& directory) try {
  return MappedFile(directory / kIndexImagesFileName);
} catch (const UnreadableFile& error) {
  fail("cannot read {}: {}. If `impasto index` was interrupted, run it again",
       (directory / kIndexImagesFileName).string(), error.what());
}

}  // namespace

BackboneReference read_index_settings(const fs::path& directory) {
  const fs::path path = directory / kIndexSettingsFileName;
  require(path_exists(directory), "{}: no such file or directory", directory.string());
  require<UsageError>(path_exists(path), "{} is not an index: it has no {}. Create one with `impasto index`",
                      directory.string(), kIndexSettingsFileName);
  require_max_file_size(path, 1);
  const JsonConfig settings(read_text(path), path.string());
  const int version = settings.get_int(kVersionKey, 0, 1, INT32_MAX);
  require(version <= kFormatVersion, "{} has format version {}, which requires a newer Impasto", directory.string(),
          version);
  for (const char* key : {kVersionKey, "backbone", "architecture", "backbone_checksum"})
    settings.require_value(settings.has(key), key, "a value that `impasto index` wrote");
  return {settings.get_string("backbone"), settings.get_string("architecture"),
          settings.get_string("backbone_checksum")};
}

void write_index_settings(const fs::path& directory, const BackboneReference& backbone) {
  const JsonObject settings{{kVersionKey, kFormatVersion},
                            {"backbone", backbone.name},
                            {"architecture", backbone.architecture},
                            {"backbone_checksum", backbone.checksum}};
  AtomicFileWriter file(directory / kIndexSettingsFileName);
  file.write(settings.dump() + "\n");
  file.sync();
  file.commit();
}

IndexFile::IndexFile(const fs::path& directory)
    : directory_(fs::canonical(directory)), file_(map_images_file(directory)) {
  constexpr uint64_t kMaxWidth = 1 << 16;
  const std::string_view bytes = file_.contents();
  require_valid(bytes.size() >= sizeof(Header), "it is truncated");
  const auto header = read_value<Header>(bytes);
  require_valid(
      header.width > 0 && header.width <= kMaxWidth && std::max(header.row_count, header.text_size) < bytes.size(),
      "its header is invalid");
  const size_t records_offset =
      sizeof(Header) + header.row_count * (header.width + kGradientDescriptorWidth) * sizeof(int16_t);
  const size_t text_offset = records_offset + header.row_count * sizeof(Record);
  require_valid(text_offset + header.text_size + sizeof(uint64_t) == bytes.size(),
                "its size does not match its header");
  embeddings_ = {reinterpret_cast<const int16_t*>(bytes.data() + sizeof(Header)), header.row_count, header.width};
  gradient_descriptors_ = {embeddings_.values + header.row_count * header.width, header.row_count,
                           kGradientDescriptorWidth};
  records_ = bytes.substr(records_offset);
  text_ = bytes.substr(text_offset, header.text_size);
  std::string_view text = text_;
  original_directory_ = take_string(text);
}

void IndexFile::write(const fs::path& directory, size_t width, std::span<const IndexedImage> images) {
  auto embedded_images = images | std::views::filter(&IndexedImage::has_features);
  std::string records, text = fs::canonical(directory).string() + '\0';
  for (const IndexedImage& image : embedded_images) {
    records += get_bytes(Record{image.status, image.checksum, text.size(), image.features.embedding_norm});
    for (const std::string* string : {&image.file, &image.url, &image.manifest_id})
      text.append(*string).push_back('\0');
  }
  AtomicFileWriter file(directory / kIndexImagesFileName);
  Checksum checksum;
  const auto write_bytes = [&](std::string_view bytes) {
    checksum.update(bytes);
    file.write(bytes);
  };
  write_bytes(get_bytes(Header{records.size() / sizeof(Record), width, text.size()}));
  for (const auto member : {&ImageFeatures::embedding, &ImageFeatures::gradient_descriptor}) {
    for (const IndexedImage& image : embedded_images) {
      const UnitVectorView vector = image.features.*member;
      write_bytes({reinterpret_cast<const char*>(vector.data()), vector.size_bytes()});
    }
  }
  write_bytes(records);
  write_bytes(text);
  file.write(get_bytes(checksum.get_value()));
  file.sync();
  file.commit();
}

void IndexFile::verify_checksum() const {
  const std::string_view bytes = file_.contents();
  const size_t checksum_offset = bytes.size() - sizeof(uint64_t);
  require_valid(
      compute_checksum(bytes.substr(0, checksum_offset)) == read_value<uint64_t>(bytes.substr(checksum_offset)),
      "its checksum does not match");
}

ImageFeatures IndexFile::get_features(size_t row) const {
  return {embeddings_[row], gradient_descriptors_[row],
          static_cast<float>(read_value<Record>(records_.substr(row * sizeof(Record))).embedding_norm)};
}

IndexedImage IndexFile::operator[](size_t row) const {
  const auto record = read_value<Record>(records_.substr(row * sizeof(Record)));
  require_valid(record.text_offset < text_.size(), "a file name is out of bounds");
  std::string_view text = text_.substr(record.text_offset);
  IndexedImage image{take_string(text), take_string(text), take_string(text),
                     record.status,     record.checksum,   get_features(row)};
  if (directory_ != original_directory_) {
    const fs::path moved_file =
        (directory_ / fs::path(image.file).lexically_relative(original_directory_)).lexically_normal();
    // If only the index moved, an unrelated file may have that path.
    const std::optional<FileStatus> status = FileStatus::read(moved_file);
    if (status && (status->size == record.status.size || !path_exists(image.file))) image.file = moved_file;
  }
  return image;
}

void IndexFile::require_valid(bool is_valid, std::string_view cause) const {
  if (is_valid) return;
  fail("{} is corrupt: {}. Delete it, and run `impasto index` again", (directory_ / kIndexImagesFileName).string(),
       cause);
}

}  // namespace impasto
