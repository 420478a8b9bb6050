#include "pipelines/index.h"

#include <algorithm>
#include <ranges>

#include "base/csv.h"
#include "base/directory_walk.h"
#include "base/parallel.h"
#include "base/stopwatch.h"
#include "distributed/sharding.h"
#include "pipelines/common/file_checksums.h"
#include "pipelines/common/output_directory.h"
#include "pipelines/inference/embedders.h"
#include "pipelines/search/gradient_descriptor.h"
#include "pipelines/search/index_update.h"
#include "pipelines/search/near_duplicates.h"

namespace impasto {
namespace {

/// Reports the progress of each chunk of files as part of one task.
struct ChunkObserver : Observer {
  ChunkObserver(Observer& observer, size_t total_count)
      : observer(observer), total_count(static_cast<int64_t>(total_count)) {}

  void progress(std::string_view, int64_t, int64_t, std::string_view) override {
    observer.progress("indexing", completed_count, total_count, "");
  }
  void note(std::string_view message) override { observer.note(message); }
  void skipped(std::string_view message) override {
    ++completed_count;
    observer.skipped(message);
  }

  Observer& observer;
  int64_t completed_count = 0, total_count;
};

/// Returns the backbone of the index in `directory`, or std::nullopt if a new index can be created there.
std::optional<BackboneReference> find_existing_index(const fs::path& directory) {
  if (broadcast(path_exists(directory / kIndexSettingsFileName))) return read_index_settings(directory);
  OutputDirectory::check_usable(directory, kIndexSettingsFileName, true);
  return std::nullopt;
}

/// Collective. An unreadable file gets zeros.
std::vector<std::vector<float>> read_gradient_descriptors(const std::vector<Sample>& samples, Observer& observer) {
  std::vector descriptors(samples.size(), std::vector<float>(kGradientDescriptorWidth));
  const std::vector<size_t> indices = get_local_indices(samples.size());
  parallel_for(std::ssize(indices), [&](int64_t position) {
    observer.progress("reading images", position, std::ssize(indices), "");
    try {
      descriptors[indices[position]] = read_gradient_descriptor(samples[indices[position]].file);
    } catch (const UnreadableFile&) {
      // The embedder reports it.
    }
  });
  all_gather_results(descriptors);
  return descriptors;
}

/// Collective. `update` is null except on the root rank.
void embed_pending_files(IndexUpdate* update, const ImageList& images, const ImageEmbedder& embedder,
                         Observer& observer) {
  const int chunk_size = 256 * broadcast(get_thread_count()) * get_process_group().world_size;
  // A checkpoint rewrites the index, so a large one is written less often. In between, the cache keeps the progress.
  constexpr double kMinCheckpointInterval = 60, kCheckpointCostRatio = 20;
  double checkpoint_interval = kMinCheckpointInterval;
  Stopwatch since_checkpoint;
  const auto write_checkpoint_if_due = [&] {
    if (since_checkpoint.seconds() < checkpoint_interval) return;
    since_checkpoint = {};
    update->write_checkpoint();
    checkpoint_interval = std::max(kMinCheckpointInterval, kCheckpointCostRatio * since_checkpoint.seconds());
  };

  const std::vector<size_t> positions =
      all_gather_values(update != nullptr ? update->get_pending_positions() : std::vector<size_t>());
  ChunkObserver chunk_observer(observer, positions.size());
  for (const auto chunk : positions | std::views::chunk(chunk_size)) {
    const std::vector<uint64_t> checksums =
        compute_file_checksums(chunk.size(), [&](size_t offset) { return images[chunk[offset]].file; }, chunk_observer);
    std::vector<size_t> offsets;
    for (size_t offset = 0; update != nullptr && offset < chunk.size(); ++offset) {
      if (!update->try_reuse_features(chunk[offset], checksums[offset])) offsets.push_back(offset);
    }
    offsets = all_gather_values(offsets);
    chunk_observer.completed_count += std::ssize(chunk) - std::ssize(offsets);

    std::vector<Sample> samples;
    samples.reserve(offsets.size());
    for (const size_t offset : offsets) samples.push_back(images[chunk[offset]]);
    const std::vector<std::vector<float>> descriptors = read_gradient_descriptors(samples, chunk_observer);
    const auto on_result = [&](size_t index, const std::vector<float>& embedding) {
      ++chunk_observer.completed_count;
      if (update == nullptr) return;
      update->set_features(chunk[offsets[index]], checksums[offsets[index]], embedding, descriptors[index]);
      write_checkpoint_if_due();
    };
    embedder.embed_files(samples, on_result, chunk_observer);
  }
  chunk_observer.progress("", 0, 0, "");
}

/// Returns the number of groups.
int64_t write_near_duplicates(const IndexFile& index, const fs::path& path, Observer& observer) {
  // Resizing and recompression keep the descriptor, but can change the embedding. A slight crop does the opposite.
  constexpr float kMinDescriptorCosine = 0.92F;
  const auto has_similar_embeddings = [&](size_t first_row, size_t second_row, float descriptor_cosine) {
    const float min_cosine = descriptor_cosine >= 0.98F ? 0.75F : 0.9F;
    return compute_cosine(index.get_embeddings()[first_row], index.get_embeddings()[second_row]) >= min_cosine;
  };
  const std::vector<std::vector<size_t>> groups =
      find_near_duplicates(index.get_gradient_descriptors(), kMinDescriptorCosine, has_similar_embeddings, observer);
  AtomicFileWriter file(path);
  file.write("group,file,similarity,identical\n");
  for (const auto& [group_index, rows] : std::views::enumerate(groups)) {
    const IndexedImage first = index[rows.front()];
    for (const size_t row : rows) {
      const IndexedImage image = index[row];
      file.write(
          fmt::format("{},{},{:.3f},{}\n", group_index + 1, escape_csv_cell(image.get_display_name()),
                      compute_cosine(first.features.gradient_descriptor, image.features.gradient_descriptor),
                      row != rows.front() && image.checksum == first.checksum && image.checksum != kUnknownChecksum));
    }
  }
  file.commit();
  return std::ssize(groups);
}

}  // namespace

IndexSummary index_images(const IndexJob& job, const Runtime& runtime, Observer& observer) {
  require<UsageError>(!job.inputs.empty(), "index: expected at least one image or directory");
  require<UsageError>(!job.output.empty(), "index: expected the name of an output directory");
  find_existing_index(job.output);  // Rejects an unusable directory before the slow steps.
  ImageList images;
  for (const fs::path& input : job.inputs) images.add(input, job.output, &observer);
  require_same_on_all_ranks("image counts", std::to_string(images.size()));

  std::optional<DirectoryLock> lock;
  run_on_root_rank([&] { lock.emplace(job.output, job.output); });
  const std::optional<BackboneReference> stored_backbone = find_existing_index(job.output);
  const std::string backbone =
      stored_backbone ? stored_backbone->resolve(job.backbone) : (job.backbone.empty() ? "siglip" : job.backbone);
  const ImageEmbedder embedder(backbone, runtime, observer);
  if (stored_backbone && path_exists(job.output / kIndexImagesFileName))
    stored_backbone->require_same_weights(backbone, embedder.weights_checksum());

  std::unique_ptr<IndexUpdate> update;
  run_on_root_rank([&] {
    remove_temporary_files(job.output);
    write_index_settings(
        job.output, BackboneReference::create(backbone, embedder.config().architecture, embedder.weights_checksum()));
    update = std::make_unique<IndexUpdate>(job.output, embedder.width(), job.inputs, images, observer);
  });
  embed_pending_files(update.get(), images, embedder, observer);

  IndexSummary summary;
  run_on_root_rank([&] {
    const auto [added_count, changed_count, removed_count] = update->finish(observer);
    update.reset();
    const IndexFile index(job.output);
    require(index.size() > 0, "none of the {} images could be read", images.size());
    const fs::path duplicates_file = job.output / kIndexDuplicatesFileName;
    summary = {job.output,     static_cast<int64_t>(index.size()),
               added_count,    changed_count,
               removed_count,  write_near_duplicates(index, duplicates_file, observer),
               duplicates_file};
  });
  return summary;
}

}  // namespace impasto
