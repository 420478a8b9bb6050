#include "pipelines/stylize.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <unordered_map>

#include "base/directory_walk.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "data/image/image_file.h"
#include "data/image_cache.h"
#include "distributed/sharding.h"
#include "pipelines/common/class_list.h"
#include "pipelines/common/output_directory.h"
#include "pipelines/common/recipe.h"
#include "pipelines/stylization/outputs.h"
#include "pipelines/stylization/stylizer.h"

namespace impasto {
namespace {

constexpr const char* kSettingsName = ".stylize.toml";

/// Samples the distinct style indices of `photo`. A style that is not `is_usable` is replaced by the next sample.
std::vector<size_t> sample_styles(const StylizeJob& job, size_t photo, size_t style_count,
                                  const std::function<bool(size_t)>& is_usable) {
  Random random(job.seed, RngStreamId("styles"), 0, static_cast<uint32_t>(photo));
  // A sparse Fisher-Yates shuffle: only the swapped positions are stored.
  std::unordered_map<size_t, size_t> swapped;
  const auto get_index = [&](size_t position) { return swapped.contains(position) ? swapped.at(position) : position; };
  std::vector<size_t> sampled;
  for (size_t remaining = style_count; remaining > 0 && std::ssize(sampled) < job.styles_per_photo; --remaining) {
    const size_t position = random.uniform_int(static_cast<int>(remaining));
    if (is_usable(get_index(position))) sampled.push_back(get_index(position));
    swapped[position] = get_index(remaining - 1);
  }
  require(std::ssize(sampled) == job.styles_per_photo, "each photo needs {} different styles, but only {} can be read",
          job.styles_per_photo, sampled.size());
  return sampled;
}

/// Returns the styles that the job uses if all are readable.
std::vector<Sample> find_used_styles(const StylizeJob& job, size_t photo_count, const Dataset& styles) {
  std::set<size_t> indices;
  for (size_t photo = 0; photo < photo_count && indices.size() < styles.samples.size(); ++photo)
    indices.insert_range(sample_styles(job, photo, styles.samples.size(), [](size_t /*style*/) { return true; }));
  std::vector<Sample> used;
  used.reserve(indices.size());
  for (const size_t index : indices) used.push_back(styles.samples[index]);
  return used;
}

/// Encodes each style on first use, so a small job does not pay for a large style collection.
class StyleCache {
 public:
  StyleCache(const Dataset& styles, const Stylizer& stylizer, int style_size, Observer& observer)
      : styles_(styles),
        stylizer_(stylizer),
        style_size_(style_size),
        observer_(observer),
        entries_(styles.samples.size()) {}

  /// Returns an undefined tensor for an unreadable style, which is reported once.
  const Tensor& get_statistics(size_t style) {
    Entry& entry = entries_[style];
    const std::lock_guard lock(entry.mutex);
    try {
      if (!std::exchange(entry.attempted, true))
        entry.statistics = stylizer_.encode_style(styles_.samples[style].file, style_size_);
    } catch (const UnreadableFile& error) {
      observer_.skipped(error.what());
    }
    return entry.statistics;
  }

 private:
  struct Entry {
    std::mutex mutex;
    bool attempted = false;
    Tensor statistics;
  };

  const Dataset& styles_;
  const Stylizer& stylizer_;
  int style_size_;
  Observer& observer_;
  std::vector<Entry> entries_;
};

/// Validates the job's parameters and serializes them, so that a resume with different values can be rejected.
std::string format_settings(const StylizeJob& job, const Dataset& photos, const Dataset& styles, int style_size) {
  constexpr int kMaxSize = 1 << 15;
  Recipe recipe;
  recipe.set_schema(RecipeSchema()
                        .add_float("alpha", job.alpha, 0, 1, "Style strength")
                        .add_int("num_styles", job.styles_per_photo, 1, INT32_MAX, "Styles per photo")
                        .add_int("content_size", job.photo_size, 0, kMaxSize, "Short edge of the photos")
                        .add_int("style_size", style_size, 0, kMaxSize, "Short edge of the styles")
                        .add_int("crop", job.crop, 0, kMaxSize, "Size of the center crop")
                        .add_string("stylizer", job.stylizer.string(), "Path of the stylizer")
                        .set_default("seed", job.seed));
  recipe.get_float("alpha");
  for (const char* key : {"num_styles", "content_size", "style_size", "crop", "seed"}) recipe.get_int(key);
  recipe.get_string("stylizer");
  recipe.record_data_checksum("photos", photos.samples);
  recipe.record_data_checksum("styles", styles.samples);
  return recipe.to_resolved_toml();
}

const Dataset& resolve_styles(const StylizeJob& job, const Stylizer& stylizer, Observer& observer) {
  const bool has_johnson_styles = !stylizer.johnson_styles().samples.empty(),
             has_job_styles = !job.styles.samples.empty();
  require<UsageError>(has_johnson_styles || has_job_styles,
                      "--styles is required, unless --stylizer names Johnson nets");
  if (has_johnson_styles && has_job_styles)
    observer.note("Johnson nets have fixed styles, so the style images are ignored");
  return has_johnson_styles ? stylizer.johnson_styles() : job.styles;
}

ResizeAndCrop make_resize_and_crop(const StylizeJob& job, Size photo) {
  return {job.photo_size > 0 ? scale_short_edge(photo, job.photo_size) : Size{}, {job.crop, job.crop}};
}

/// Returns each photo's size, or Size{} if its header is unreadable.
std::vector<Size> read_sizes(const std::vector<Sample>& photos, Observer& observer) {
  std::vector<Size> sizes(photos.size());
  for_each_readable_sharded(
      "reading photo sizes", photos.size(), [&](size_t photo) { sizes[photo] = read_image_size(photos[photo].file); },
      observer);
  all_gather_results(sizes);
  return sizes;
}

/// Splits the readable photos into chunks with the same network input size. Creating library plans for a new size can
/// cost as much as stylizing a small photo, so one thread processes a whole chunk, and chunks of the same size are
/// adjacent.
std::vector<std::vector<size_t>> make_same_size_chunks(const StylizeJob& job, const std::vector<Size>& sizes) {
  constexpr int64_t kMaxChunkSize = 8;
  std::map<std::pair<int, int>, size_t> first_photo_by_size;
  std::map<size_t, std::vector<size_t>> groups;  // Keyed by the index of the group's first photo.
  for (size_t photo = 0; photo < sizes.size(); ++photo) {
    if (sizes[photo] == Size{}) continue;
    const ResizeAndCrop resize_and_crop = make_resize_and_crop(job, sizes[photo]);
    const Size input_size = job.crop > 0         ? resize_and_crop.cropped
                            : job.photo_size > 0 ? resize_and_crop.resized
                                                 : sizes[photo];
    groups[first_photo_by_size.try_emplace({input_size.width, input_size.height}, photo).first->second].push_back(
        photo);
  }
  // A small job uses smaller chunks, to balance the load across threads.
  const int global_thread_count = broadcast(get_thread_count()) * get_process_group().world_size;
  const auto chunk_size =
      std::clamp<int64_t>(std::ssize(sizes) / (kMaxChunkSize * global_thread_count), 1, kMaxChunkSize);
  std::vector<std::vector<size_t>> chunks;
  for (const auto& [first, group] : groups) {
    for (int64_t position = 0; position < std::ssize(group); ++position) {
      if (position % chunk_size == 0) chunks.emplace_back();
      chunks.back().push_back(group[position]);
    }
  }
  return chunks;
}

Image read_resized_and_cropped(const ImageOrFile& photo, const StylizeJob& job) {
  const auto get_size = [&](Size size) { return job.photo_size > 0 ? make_resize_and_crop(job, size).resized : size; };
  const Image* decoded = std::get_if<Image>(&photo);
  Image image = decoded != nullptr ? *decoded : read_image(std::get<fs::path>(photo), get_size);
  if (decoded != nullptr && get_size(image.size()) != image.size()) image = resize(image, get_size(image.size()));
  return job.crop > 0 ? center_crop(image, {job.crop, job.crop}) : image;
}

int get_style_size(const StylizeJob& job, const Stylizer& stylizer) {
  return job.style_size == -1 ? stylizer.style_size() : job.style_size;
}

Dataset filter_by_extension(Dataset data, const std::vector<std::string>& extensions, const fs::path& path) {
  if (extensions.empty()) return data;
  std::erase_if(data.samples, [&](const Sample& sample) {
    return std::ranges::none_of(extensions, [&](const std::string& extension) {
      return get_extension("name." + extension) == get_extension(sample.file);
    });
  });
  require(!data.samples.empty(), "{} has no image with the extension {}", path.string(),
          join_truncated(extensions, 10));
  return data;
}

}  // namespace

int64_t stylize(const StylizeJob& job, const Runtime& runtime, Observer& observer) {
  OutputDirectory::check_usable(job.output, kSettingsName, job.resume);
  const Stylizer stylizer(job.stylizer, runtime);
  InputManifest inputs(job.output, job.resume);
  const Dataset& art = inputs.add_dataset("styles", resolve_styles(job, stylizer, observer), observer,
                                          InputManifest::Checksums::deferred);
  const Dataset& photos = inputs.add_dataset("photos", job.photos, observer);
  const int style_size = get_style_size(job, stylizer);
  const std::string settings = format_settings(job, photos, art, style_size);
  StyleCache style_cache(art, stylizer, style_size, observer);
  const auto is_readable = [&](size_t style) { return static_cast<bool>(style_cache.get_statistics(style)); };
  sample_styles(job, 0, art.samples.size(),
                is_readable);  // Fails before any output is created if too few are readable.
  inputs.record_checksums("styles", find_used_styles(job, photos.samples.size(), art), observer);

  const OutputDirectory output_directory(job.output, kSettingsName, settings, job.resume, inputs);
  StylizeOutputs outputs(job.output, photos, art);
  const std::vector<Size> sizes = read_sizes(photos.samples, observer);
  const auto stylize_photo = [&](size_t photo) {
    const Sample& sample = photos.samples[photo];
    if (photos.labels == Dataset::Labels::boxes) read_annotation_orientation(sample);  // Throws on a size mismatch.
    const ResizeAndCrop resize_and_crop = make_resize_and_crop(job, sizes[photo]);
    // An existing output counts even if its style has been deleted since.
    const std::vector<size_t> styles = sample_styles(job, photo, art.samples.size(), [&](size_t style) {
      return path_exists(outputs.get_path(photo, style)) || is_readable(style);
    });
    std::vector<fs::path> paths;
    std::vector<Tensor> statistics;
    for (const size_t style : styles) {
      if (path_exists(outputs.get_path(photo, style))) continue;
      paths.push_back(outputs.get_path(photo, style));
      statistics.push_back(style_cache.get_statistics(style));
    }
    if (!paths.empty()) {
      stylizer.stylize(read_resized_and_cropped(sample.file, job), statistics, job.alpha,
                       [&](size_t index, const Image& image) { write_image(paths[index], image); });
    }
    outputs.record(photo, styles, resize_and_crop);
  };
  const std::vector<std::vector<size_t>> chunks = make_same_size_chunks(job, sizes);
  std::atomic<int64_t> done_count = std::ranges::count(sizes, Size{});
  const std::vector<size_t> local_indices = get_local_indices(chunks.size());
  const int progress_step = get_process_group().world_size;  // Assumes that all ranks progress equally.
  parallel_for(std::ssize(local_indices), [&](int64_t index) {
    for (const size_t photo : chunks[local_indices[index]]) {
      try {
        stylize_photo(photo);
      } catch (const UnreadableFile& error) {
        observer.skipped(error.what());
      }
      observer.progress("stylizing", std::min<int64_t>(done_count += progress_step, std::ssize(sizes)),
                        std::ssize(sizes), "");
    }
  });
  return outputs.commit();
}

StylizeResult run_stylize(const StylizeRequest& request, const Runtime& runtime, Observer& observer) {
  const Stopwatch stopwatch;
  StylizeJob job = request.job;
  const DataOptions options{request.images, request.split, get_class_names(read_class_list(request.classes)),
                            job.output, std::max(job.photo_size, 0)};
  job.photos = filter_by_extension(open_dataset(request.photos, options, observer), request.extensions, request.photos);
  job.styles = {};
  if (!request.styles.empty()) {
    const int short_edge = job.style_size == 0 ? 0 : std::max(job.style_size, kDefaultIiifShortEdge);
    job.styles = filter_by_extension(open_pictures(request.styles, job.output, &observer, short_edge),
                                     request.extensions, request.styles);
  }
  const int64_t image_count = stylize(job, runtime, observer);
  return {job.output, image_count, stopwatch.seconds()};
}

Image stylize_image(const ImageOrFile& photo, const std::optional<ImageOrFile>& style, const StylizeJob& job,
                    const Runtime& runtime) {
  const Stylizer stylizer(job.stylizer, runtime);
  const int style_size = get_style_size(job, stylizer);
  format_settings(job, {}, {}, style_size);
  const std::vector<Sample>& nets = stylizer.johnson_styles().samples;
  require<UsageError>(nets.size() <= 1, "{} has {} Johnson nets; expected one, for one image", job.stylizer.string(),
                      nets.size());
  require<UsageError>(style || !nets.empty(), "a style is required, unless the stylizer is a Johnson net");
  require<UsageError>(!style || nets.empty(), "a Johnson net has a fixed style, and takes no other");
  const Tensor statistics =
      style ? std::visit([&](const auto& source) { return stylizer.encode_style(source, style_size); }, *style)
            : stylizer.encode_style(nets.front().file, style_size);
  Image result;
  stylizer.stylize(read_resized_and_cropped(photo, job), {&statistics, 1}, job.alpha,
                   [&](size_t /*index*/, const Image& image) { result = image; });
  return result;
}

}  // namespace impasto
