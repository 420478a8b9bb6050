#include "data/readers/read_log.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "data/annotations/box_error.h"
#include "data/readers/paths.h"

namespace impasto {

int64_t count_annotations(const Sample& sample) {
  const int64_t count = (sample.label >= 0 ? 1 : 0) + std::ssize(sample.tags) + std::ssize(sample.ground_truth);
  return sample.is_correction ? std::max<int64_t>(count, 1) : count;  // "None of these" is a label.
}

void log_unmatched_files(const fs::path& directory, const std::vector<std::string>& names,
                         int64_t (*count_file_annotations)(const fs::path&), ReadLog& log) {
  for (const std::string& name : names) {
    const fs::path file = directory / name;
    if (log.is_file_read(file)) continue;
    log.mark_file_read(file);
    log.add_unused({UnusedInput::Kind::file, file, "no image has a matching name", count_file_annotations(file)});
  }
}

void ReadLog::add_note(const fs::path& path, std::string_view message) {
  observer_.note(fmt::format("{}: {}", path.string(), message));
}

void ReadLog::skip_record(std::string location, std::string reason, int64_t annotation_count) {
  observer_.skipped(fmt::format("{}: {}", location, reason));
  unused_inputs_.push_back({UnusedInput::Kind::record, std::move(location), std::move(reason), annotation_count});
}

void ReadLog::add_unused(UnusedInput input) {
  locations_by_reason_[{input.kind, input.reason}].push_back(input.location);
  unused_inputs_.push_back(std::move(input));
}

void ReadLog::add_box_repair(const std::string& description, const std::string& image_name) {
  image_names_by_repair_[description].push_back(image_name);
}

void ReadLog::mark_file_read(const fs::path& file) { read_files_.insert(get_absolute_path(file)); }

bool ReadLog::is_file_read(const fs::path& file) const { return read_files_.contains(get_absolute_path(file)); }

void ReadLog::flush_notes() {
  for (const auto& [key, locations] : std::exchange(locations_by_reason_, {})) {
    const auto& [kind, reason] = key;
    add_note(dataset_path_, fmt::format("{} {}{} not used ({}): {}", locations.size(), get_kind_name(kind),
                                        locations.size() == 1 ? "" : "s", reason,
                                        join_truncated(locations, kind == UnusedInput::Kind::column ? 20 : 3)));
  }
  for (auto& [description, names] : std::exchange(image_names_by_repair_, {})) {
    const size_t count = names.size();
    names.erase(std::unique(names.begin(), names.end()), names.end());
    add_note(dataset_path_, fmt::format("{} {} {}, in {}", count, count == 1 ? "box" : "boxes", description,
                                        join_truncated(names, 3)));
  }
}

AnnotationUsage ReadLog::compute_usage(const Dataset& dataset) const {
  AnnotationUsage usage{.unused_inputs = unused_inputs_};
  for (const Sample& sample : dataset.samples) {
    const bool is_missing = missing_images_.contains(sample.file);
    const auto has_no_area = [&](const auto& box) { return get_box_error(box.rect, sample.size) == BoxError::no_area; };
    const int64_t unused_count =
        is_missing ? count_annotations(sample) : std::ranges::count_if(sample.ground_truth, has_no_area);
    usage.used_count += count_annotations(sample) - unused_count;
    if (!is_missing && unused_count == 0) continue;
    usage.unused_inputs.push_back({UnusedInput::Kind::record, sample.name,
                                   is_missing ? "the image file was not found" : "a box has no area inside the image",
                                   unused_count});
  }
  return usage;
}

}  // namespace impasto
