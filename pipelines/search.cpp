#include "pipelines/search.h"

#include "base/directory_walk.h"
#include "base/text.h"
#include "data/iiif/iiif_source.h"
#include "data/text/canonical_text.h"
#include "distributed/process_group.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/inference/embedders.h"
#include "pipelines/reports/gallery.h"
#include "pipelines/search/index_file.h"

namespace impasto {
namespace {

std::vector<float> embed_query(const SearchJob& job, const BackboneReference& stored_backbone, const Runtime& runtime,
                               Observer& observer) {
  const auto* text = std::get_if<TextQuery>(&job.query);
  if (text != nullptr) {
    require<UsageError>(!canonicalize_text(text->text, true).empty(), "the query \"{}\" has no words", text->text);
    require<UsageError>(stored_backbone.architecture == "siglip",
                        "{} was made with {}, which has no text tower. Search by --image, or make an index with siglip",
                        job.index.string(), stored_backbone.architecture);
  }
  const std::string backbone = stored_backbone.resolve(job.backbone);
  const ImageEmbedder image_embedder(backbone, runtime, observer);
  stored_backbone.require_same_weights(backbone, image_embedder.weights_checksum());
  if (text != nullptr) return TextEmbedder(backbone, runtime, observer).embed({&text->text, 1}, observer).to_floats();
  if (const auto* image = std::get_if<Image>(&job.query)) return image_embedder.embed_images({image, 1}).to_floats();

  struct SkippedFileError : Observer {
    void skipped(std::string_view message) override { fail("cannot read the query image {}", message); }
  } error_observer;
  std::vector<float> embedding;
  const Sample sample{.file = std::get<fs::path>(job.query)};
  image_embedder.embed_files(
      {&sample, 1}, [&](size_t, const std::vector<float>& row) { embedding = row; }, error_observer);
  return embedding;
}

void check_report_path(const fs::path& path) {
  Page::check_name(path);
  if (!path_exists(path) || fs::is_empty(path)) return;
  const std::vector<std::string> records = Page::read_records(path);
  require<UsageError>(!records.empty() && records.front().contains(R"("kind":"search")"),
                      "{} exists, and is not the report of an earlier search; choose another name", path.string());
}

void write_gallery(const SearchJob& job, const std::vector<IndexedImage>& images,
                   const std::vector<SearchResult>& results) {
  Gallery::Description description{.kind = Gallery::Kind::search, .source = job.index};
  if (const auto* text = std::get_if<TextQuery>(&job.query)) description.query_text = text->text;
  if (const auto* file = std::get_if<fs::path>(&job.query)) description.query_image = *file;

  Gallery gallery({.page = job.report, .image_count = images.size()}, description);
  for (size_t rank = 0; rank < images.size(); ++rank) {
    Sample sample{.file = images[rank].file};
    if (!images[rank].url.empty()) sample.iiif = std::make_shared<IiifSource>(IiifSource{.url = images[rank].url});
    gallery.add_search_result(rank, sample, results[rank].score);
  }
  gallery.commit();
}

}  // namespace

SearchSummary search_index(const SearchJob& job, const Runtime& runtime, Observer& observer) {
  const SingleRankScope single_rank;
  require<UsageError>(job.result_count >= 1, "-k must be at least 1, got {}", job.result_count);
  if (!job.report.empty()) check_report_path(job.report);
  const BackboneReference backbone = read_index_settings(job.index);
  const IndexFile index(job.index);
  const UnitVector query(embed_query(job, backbone, runtime, observer));

  SearchSummary summary{.report = job.report};
  std::vector<IndexedImage> images;
  std::vector<std::string> missing_files;
  for (const auto [row, cosine] : find_nearest_rows(index.get_embeddings(), query.values, job.result_count)) {
    const IndexedImage& image = images.emplace_back(index[row]);
    summary.results.push_back({image.get_display_name(), cosine});
    if (image.url.empty() && !path_exists(image.file)) missing_files.push_back(image.file);
  }
  if (!missing_files.empty()) {
    observer.note(fmt::format("{} of the results no longer exist ({}); `impasto index` updates the index",
                              missing_files.size(), join_truncated(missing_files, 1)));
  }
  if (!job.report.empty()) write_gallery(job, images, summary.results);
  return summary;
}

}  // namespace impasto
