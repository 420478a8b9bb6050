// The files of an index directory. docs/searching.md describes their format.
#pragma once

#include "base/file_status.h"
#include "base/mapped_file.h"
#include "pipelines/common/backbone_reference.h"
#include "pipelines/search/unit_vectors.h"

namespace impasto {

inline constexpr const char* kIndexSettingsFileName = "index.json";
inline constexpr const char* kIndexImagesFileName = "images.bin";
inline constexpr const char* kIndexDuplicatesFileName = "duplicates.csv";

/// Throws if `directory` is not an index, or has a newer format.
BackboneReference read_index_settings(const fs::path& directory);
void write_index_settings(const fs::path& directory, const BackboneReference& backbone);

/// What is computed from a file's contents. The vectors are not owned, and are empty until they are computed.
struct ImageFeatures {
  UnitVectorView embedding, gradient_descriptor;
  float embedding_norm = 0;
};

struct IndexedImage {
  const std::string& get_display_name() const { return url.empty() ? file : url; }
  bool has_features() const { return !features.embedding.empty(); }

  std::string file;              ///< An absolute path.
  std::string url, manifest_id;  ///< Set for a IIIF image, whose `file` is the downloaded copy.
  FileStatus status{};           ///< From before the file was read. The times are 0 if they could not show a change.
  uint64_t checksum = 0;
  ImageFeatures features;
};

/// An index's images, memory-mapped. The file is only ever replaced atomically, so readers need no lock.
class IndexFile {
 public:
  /// Throws if the file is missing or has an inconsistent size.
  explicit IndexFile(const fs::path& directory);
  /// Writes those of `images` that have features.
  static void write(const fs::path& directory, size_t width, std::span<const IndexedImage> images);

  /// Reads the whole file, and throws if it is corrupt.
  void verify_checksum() const;

  const UnitVectorMatrix& get_embeddings() const { return embeddings_; }
  const UnitVectorMatrix& get_gradient_descriptors() const { return gradient_descriptors_; }
  ImageFeatures get_features(size_t row) const;
  size_t size() const { return embeddings_.row_count; }
  /// If the directory has moved, a file that moved with it gets its new path.
  IndexedImage operator[](size_t row) const;

 private:
  void require_valid(bool is_valid, std::string_view cause) const;

  fs::path directory_, original_directory_;
  MappedFile file_;
  UnitVectorMatrix embeddings_, gradient_descriptors_;
  std::string_view records_, text_;
};

}  // namespace impasto
