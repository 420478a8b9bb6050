#include "pipelines/reports/gallery.h"

#include <utility>

#include "base/checksum.h"
#include "base/directory_walk.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/parallel.h"
#include "data/iiif/iiif_source.h"
#include "data/image/image_file.h"
#include "pipelines/reports/thumbnail.h"

namespace impasto {
namespace {

constexpr int kThumbnailSize = 320;
constexpr float kMinBoxScore = 0.2F;  ///< Omits the many rejected boxes with a lower score.
constexpr size_t kMaxSuggestionCount = 4;
constexpr const char* kMarkerName = ".gallery";
constexpr const char* kStagedName = "gallery.html";
constexpr std::string_view kThumbnailPrefix = "thumbnails-";

const char* get_kind_name(Gallery::Kind kind) {
  constexpr std::array kNames{"oneClass", "tags", "boxes", "search"};
  return kNames.at(std::to_underlying(kind));
}

/// Identifies an image in the corrections table, wherever that is saved. A symbolic link to the file keeps its name.
std::string get_absolute_name(const Sample& sample) {
  if (sample.iiif) return sample.iiif->url;
  std::error_code error;
  const fs::path file = fs::absolute(sample.file), directory = fs::canonical(file.parent_path(), error);
  return error ? file : directory / file.filename();
}

}  // namespace

Gallery::Gallery(Config config, const Description& description)
    : config_(std::move(config)),
      kind_(description.kind),
      min_confidence_(description.min_confidence),
      working_directory_(fs::current_path()),
      files_directory_(config_.page.parent_path() / (config_.page.stem().string() + "_files")),
      thumbnail_directory_(files_directory_ / fmt::format("{}{:016x}", kThumbnailPrefix, config_.checksum)),
      page_(config_.staging_directory.empty() ? config_.page : config_.staging_directory / kStagedName,
            "gallery.html") {
  if (config_.image_count > kMaxEmbeddedThumbnails || path_exists(files_directory_ / kMarkerName))
    output_directory_.emplace(files_directory_, kMarkerName, "", true);
  const fs::path page_directory = fs::weakly_canonical(fs::absolute(config_.page)).parent_path();
  const fs::path& query_image = description.query_image;
  page_.add(JsonObject{{"title", config_.page.stem()},
                       {"kind", get_kind_name(kind_)},
                       {"source", description.source},
                       {"classes", to_json_array(description.classes)},
                       {"identifiers", to_json_array(description.identifiers)},
                       {"threshold", min_confidence_},
                       {"query", query_image.empty() ? description.query_text : query_image.string()},
                       {"queryImage", query_image.empty() ? JsonValue() : to_json_image(query_image, kThumbnailSize)},
                       {"directory", working_directory_},
                       {"base", working_directory_.lexically_relative(page_directory)},
                       {"thumbnails", files_directory_.filename() / thumbnail_directory_.filename()}});
}

void Gallery::add(size_t index, const Sample& sample, const ImagePrediction& prediction) {
  PendingImage& image = pending_.emplace_back(index, sample, prediction);
  std::vector<Detection>& rejected = image.prediction.rejected;
  if (kind_ == Kind::boxes) {
    std::erase_if(rejected,
                  [&](const Detection& box) { return box.score < kMinBoxScore || box.score >= min_confidence_; });
  } else {
    rejected.resize(std::min(rejected.size(), kMaxSuggestionCount));
  }
  if (std::ssize(pending_) >= int64_t{16} * get_thread_count()) write_pending();
}

void Gallery::add_search_result(size_t index, const Sample& sample, float score) {
  add(index, sample, ImagePrediction{.accepted = {{.score = score}}});
}

void Gallery::add_skipped(std::string_view error) { page_.add(JsonObject{{"skipped", error}}); }

/// Returns the thumbnail as a data URL, or its path relative to `thumbnail_directory_`.
JsonValue Gallery::make_thumbnail(const PendingImage& image) const {
  const fs::path& file = image.sample.file;
  if (config_.image_count <= kMaxEmbeddedThumbnails) return to_json_image(file, kThumbnailSize);
  // Browsers detect the format from the content. With an image extension, a later job on this directory would treat the
  // thumbnails as inputs.
  const std::string name = fmt::format("{}/{}.thumb", image.index / 1000, image.index % 1000);
  if (kind_ == Kind::search || !path_exists(thumbnail_directory_ / name))
    write_file(thumbnail_directory_ / name, encode_thumbnail(read_thumbnail(file, kThumbnailSize)));
  return name;
}

/// [name, thumbnail, width, height, accepted, {details}]. A prediction is [label, score, left, top, right, bottom].
JsonValue Gallery::make_record(const PendingImage& image) const {
  const auto& [index, sample, prediction] = image;
  const std::string name = get_display_name(sample), absolute_name = get_absolute_name(sample);
  // The browser stores corrections under this key, so another image at the same path does not inherit them.
  Checksum key;
  key.update(absolute_name);
  Size size{1, 1};
  JsonValue thumbnail;
  try {
    size = read_image_size(sample.file);
    thumbnail = make_thumbnail(image);
    if (is_correctable() && !sample.iiif)
      read_file_chunks(sample.file, [&](std::string_view chunk) { key.update(chunk); });
  } catch (const UnreadableFile&) {
    // The file became unreadable after inference. Its prediction is still listed.
  }
  const auto to_json = [&](const Detection& detection) {
    const Box& box = detection.box;
    JsonArray fields{detection.label, to_json_fixed(detection.score, 4)};
    if (kind_ == Kind::boxes) {
      for (const float edge : {box.left, box.top, box.right, box.bottom}) fields.add(to_json_fixed(edge, 0));
    }
    return fields;
  };
  JsonObject details{{"rejected", to_json_array(prediction.rejected, to_json)}};
  if (is_correctable()) {
    details.add("key", format_checksum(key.get_value()))
        .add("uncertainty", to_json_significant(prediction.uncertainty, 4));
  }
  if (sample.iiif) {
    details.add("label", sample.iiif->label).add("copy", fs::absolute(sample.file));
    if (const Rect& region = sample.iiif->canvas_region; kind_ == Kind::boxes && !region.empty())
      details.add("region", JsonArray{region.x, region.y, region.width, region.height});
  } else if (absolute_name != working_directory_ / name) {
    details.add("path", absolute_name);
  }
  return JsonArray{name, thumbnail, size.width, size.height, to_json_array(prediction.accepted, to_json), details};
}

void Gallery::write_pending() {
  std::vector<JsonValue> records(pending_.size());
  parallel_for(std::ssize(pending_), [&](int64_t index) { records[index] = make_record(pending_[index]); });
  for (const JsonValue& record : records) page_.add(record);
  pending_.clear();
}

void Gallery::commit() {
  write_pending();
  page_.commit();
  if (!config_.staging_directory.empty()) {
    const fs::path staged_page = config_.staging_directory / kStagedName;
    write_file(config_.page, MappedFile(staged_page).contents());  // May cross file systems.
    fs::remove(staged_page);
  }
  if (!output_directory_) return;
  for (const std::string& name : list_directory(files_directory_)) {
    if (name.starts_with(kThumbnailPrefix) && name != thumbnail_directory_.filename())
      fs::remove_all(files_directory_ / name);
  }
}

}  // namespace impasto
