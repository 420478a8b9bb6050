#include "pipelines/stylization/outputs.h"

#include <algorithm>
#include <unordered_map>

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "data/image/image_file.h"
#include "distributed/host_collectives.h"
#include "pipelines/stylization/stylize_job.h"

namespace impasto {
namespace {

constexpr std::string_view kSeparator = "-stylized-";

std::string get_output_extension(const Sample& photo) {
  return can_write_image(photo.name) ? fs::path(photo.name).extension() : ".png";
}

/// Returns `component` with no path separator and no leading dot.
std::string sanitize_component(std::string component) {
  std::replace(component.begin(), component.end(), '/', '_');
  if (component.starts_with('.')) component[0] = '_';
  return component;
}

/// Truncates at a UTF-8 code point boundary, so that two stems fit in a 255-byte file name.
std::string get_truncated_stem(const Sample& sample) {
  const std::string stem = sanitize_component(fs::path(sample.name).stem());
  size_t length = std::min<size_t>(stem.size(), 112);
  while (length > 0 && (stem[length] & 0xC0) == 0x80) --length;
  return stem.substr(0, length);
}

/// Returns the photo's relative directory, prefixed with its class directory unless it already starts with that.
fs::path get_output_subdirectory(const Sample& photo, const Dataset& photos) {
  fs::path directory;
  for (const fs::path& component : fs::path(photo.name).parent_path().relative_path()) {
    if (component != ".." && component != ".") directory /= sanitize_component(component);
  }
  if (photos.labels != Dataset::Labels::classes) return directory;
  const fs::path class_directory = sanitize_component(photos.classes[photo.label]);
  return is_within(directory, class_directory) ? directory : class_directory / directory;
}

/// Appends a number to each stem that collides, case-insensitively, with an earlier one. Unique stems are unchanged.
std::vector<std::string> make_unique_stems(std::vector<std::string> stems,
                                           const std::function<std::string(size_t)>& get_suffix) {
  std::unordered_map<std::string, int> name_counts;
  for (size_t i = 0; i < stems.size(); ++i) name_counts[to_lower(stems[i] + get_suffix(i))] = 0;
  for (size_t i = 0; i < stems.size(); ++i) {
    int& count = name_counts[to_lower(stems[i] + get_suffix(i))];
    if (++count == 1) continue;
    const auto format_numbered = [&] { return fmt::format("{}-{}", stems[i], count); };
    while (!name_counts.emplace(to_lower(format_numbered() + get_suffix(i)), 1).second) ++count;
    stems[i] = format_numbered();
  }
  return stems;
}

std::vector<std::string> make_photo_stems(const Dataset& photos) {
  std::vector<std::string> stems;
  stems.reserve(photos.samples.size());
  for (const Sample& photo : photos.samples)
    stems.push_back(get_output_subdirectory(photo, photos) / get_truncated_stem(photo));
  return make_unique_stems(std::move(stems), [&](size_t photo) { return get_output_extension(photos.samples[photo]); });
}

std::vector<std::string> make_style_stems(const Dataset& styles) {
  std::vector<std::string> stems;
  for (const Sample& style : styles.samples) {
    // Removing the separator from style stems makes every output name split unambiguously into photo and style.
    std::string& stem = stems.emplace_back(get_truncated_stem(style));
    const std::string_view pattern = kSeparator.substr(1);
    for (size_t position = 0; (position = to_lower(stem).find(pattern)) != std::string::npos;)
      stem[position + pattern.size() - 1] = '_';
  }
  return make_unique_stems(std::move(stems), [](size_t /*style*/) { return ""; });
}

}  // namespace

StylizeOutputs::StylizeOutputs(const fs::path& directory, const Dataset& photos, const Dataset& styles)
    : directory_(directory),
      photos_(photos),
      styles_(styles),
      photo_stems_(make_photo_stems(photos)),
      style_stems_(make_style_stems(styles)),
      records_(photos.samples.size()) {
  std::error_code ignored_error;
  require<UsageError>(!fs::equivalent(photos.coco_file, directory / kAnnotationsName, ignored_error),
                      "{} would be overwritten; choose another output directory", photos.coco_file.string());
  for (const Dataset* inputs : {&photos, &styles}) {
    for (const Sample& input : inputs->samples) {
      if (!input.name.contains(kSeparator)) continue;
      inputs_with_output_names_.insert(fs::weakly_canonical(input.file, ignored_error));
    }
  }
}

std::string StylizeOutputs::get_output_name(size_t photo, size_t style) const {
  return fmt::format("{}{}{}{}", photo_stems_.at(photo), kSeparator, style_stems_.at(style),
                     get_output_extension(photos_.samples[photo]));
}

fs::path StylizeOutputs::get_path(size_t photo, size_t style) const {
  fs::path path = directory_ / get_output_name(photo, style);
  require<UsageError>(
      inputs_with_output_names_.empty() || !inputs_with_output_names_.contains(fs::weakly_canonical(path)),
      "the input {} would be overwritten; choose another output directory", path.string());
  return path;
}

void StylizeOutputs::record(size_t photo, const std::vector<size_t>& styles, ResizeAndCrop resize_and_crop) {
  Record record{styles};
  if (photos_.labels == Dataset::Labels::boxes && !styles.empty())
    record.transform = {photos_.samples.at(photo), resize_and_crop};
  records_.at(photo) = std::move(record);
}

int64_t StylizeOutputs::commit() {
  struct Output {
    size_t photo, style;
    AnnotationTransform transform;
  };
  std::vector<Output> outputs;
  for (size_t photo = 0; photo < records_.size(); ++photo) {
    for (const size_t style : records_[photo].styles) outputs.push_back({photo, style, records_[photo].transform});
  }
  outputs = all_gather_values(outputs);
  require(!outputs.empty(), "none of the photos can be read");

  run_on_root_rank([&] {
    std::ranges::stable_sort(outputs, {}, &Output::photo);
    const bool has_boxes = photos_.labels == Dataset::Labels::boxes;
    AtomicFileWriter manifest(directory_ / kManifestName);
    std::vector<DerivedImage> derived_images;
    for (const Output& output : outputs) {
      const Sample& source = photos_.samples[output.photo];
      const std::string file = get_output_name(output.photo, output.style);
      JsonObject record{{"source", source.file}, {"style", styles_.samples[output.style].file}, {"output", file}};
      if (source.iiif) record.add("source_url", get_display_name(source));
      if (const Sample& style = styles_.samples[output.style]; style.iiif)
        record.add("style_url", get_display_name(style));
      manifest.write(record.dump() + '\n');
      if (has_boxes) derived_images.push_back({&source, file, output.transform});
    }
    if (has_boxes) write_coco_annotations(directory_ / kAnnotationsName, photos_, derived_images);
    manifest.commit();
  });
  return std::ssize(outputs);
}

}  // namespace impasto
