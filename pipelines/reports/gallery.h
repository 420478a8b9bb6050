#pragma once

#include <optional>

#include "data/dataset.h"
#include "pipelines/common/output_directory.h"
#include "pipelines/inference/prediction.h"
#include "pipelines/reports/page.h"

namespace impasto {

/// An HTML page for browsing and correcting predictions, or for search results. Up to kMaxEmbeddedThumbnails thumbnails
/// are embedded. More would make the page slow to open, so they are written to the sibling directory NAME_files.
class Gallery {
 public:
  static constexpr size_t kMaxEmbeddedThumbnails = 2000;

  struct Config {
    fs::path page;
    fs::path staging_directory;  ///< Holds the page until commit(). May be empty.
    size_t image_count;
    size_t checksum;  ///< Of the image list. Thumbnails written under the same checksum are reused.
  };

  /// What the page shows. A person can correct the results of the first two kinds.
  enum class Kind { one_class, tags, boxes, search };

  struct Description {
    Kind kind = Kind::one_class;
    std::string source;                    ///< The model, or the index that was searched.
    std::vector<std::string> classes;      ///< Empty for a search.
    std::vector<std::string> identifiers;  ///< Empty, or one per class, which may be empty.
    float min_confidence = 0;              ///< The threshold between accepted and rejected predictions.
    std::string query_text;                ///< For a search by text.
    fs::path query_image;                  ///< For a search by example.
  };

  Gallery(Config config, const Description& description);
  /// `index` is the image's index in the job. The best rejected classes are offered as suggestions.
  void add(size_t index, const Sample& sample, const ImagePrediction& prediction);
  /// Results are shown in the order in which they are added. `index` is the result's rank.
  void add_search_result(size_t index, const Sample& sample, float score);
  void add_skipped(std::string_view error);
  void commit();

 private:
  struct PendingImage {
    size_t index;
    Sample sample;
    ImagePrediction prediction;
  };

  bool is_correctable() const { return kind_ == Kind::one_class || kind_ == Kind::tags; }
  JsonValue make_record(const PendingImage& image) const;
  JsonValue make_thumbnail(const PendingImage& image) const;
  void write_pending();

  Config config_;
  Kind kind_;
  float min_confidence_;
  fs::path working_directory_;
  fs::path files_directory_, thumbnail_directory_;  ///< NAME_files, and this gallery's subdirectory of it.
  std::optional<OutputDirectory> output_directory_;
  Page page_;
  std::vector<PendingImage> pending_;
};

}  // namespace impasto
