#include "pipelines/common/input_manifest.h"

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <unordered_map>

#include "base/checksum.h"
#include "base/directory_walk.h"
#include "base/error.h"
#include "base/text.h"
#include "data/image/image_file.h"
#include "distributed/host_collectives.h"
#include "pipelines/common/file_checksums.h"

namespace impasto {

namespace {

// Each line is a keyword and its fields. Names use std::quoted, since a file name need not be valid UTF-8.
//   dataset NAME | class NAME | file NAME LABEL BOXES_CHECKSUM BYTE_COUNT CHECKSUM | pin KEY COUNT VALUE... | end
constexpr const char* kManifestFileName = ".inputs";
constexpr size_t kMaxListedFileCount = 10;

/// Covers the labels other than Sample::label.
uint64_t compute_annotations_checksum(const Sample& sample) {
  std::string text = sample.is_correction ? "correction\n" : "";
  for (const int label : sample.tags) text += fmt::format("{}\n", label);
  for (const Annotation& annotation : sample.annotations) {
    const Box& box = annotation.box;
    text += fmt::format("{} {} {} {} {} {}\n", annotation.label, box.left, box.top, box.right, box.bottom,
                        annotation.crowd || annotation.difficult);
  }
  return text.empty() ? 0 : compute_checksum(text);
}

void require_no_files(const fs::path& directory, const std::vector<std::string>& files, std::string_view difference,
                      std::string_view remedy) {
  require(files.empty(), "cannot resume {}: since the start, {} {}: {}. {}, or use a new output path",
          directory.string(), files.size() == 1 ? "1 file" : fmt::format("{} files", files.size()), difference,
          join_truncated(files, kMaxListedFileCount), remedy);
}

/// Uses the decoder's message, so that an observer counts the file once even if the job reports it again.
void report_unreadable_file(const fs::path& file, Observer& observer) try {
  read_image_header(file);
} catch (const UnreadableFile& error) {
  observer.skipped(error.what());
}

}  // namespace

fs::path get_root_directory(const Sample& sample) {
  const std::string& path = sample.file.native();
  return path.ends_with(sample.name) ? path.substr(0, path.size() - sample.name.size()) : "";
}

InputManifest::InputManifest(const fs::path& directory, bool resume)
    : directory_(directory), is_resumed_(resume && broadcast(path_exists(directory / kManifestFileName))) {
  if (is_resumed_) read(directory / kManifestFileName);
}

InputManifest::FileRecord InputManifest::make_file_record(const Sample& sample) {
  std::error_code error;
  const uintmax_t byte_count = fs::file_size(sample.file, error);
  return {sample.name, sample.label, compute_annotations_checksum(sample),
          error ? -1 : static_cast<int64_t>(byte_count), kUnknownChecksum};
}

const Dataset& InputManifest::add_dataset(const std::string& name, const Dataset& dataset, Observer& observer,
                                          Checksums checksums) {
  if (!is_resumed_) {
    DatasetRecord& record = datasets_[name] = {dataset.classes};
    record.files.reserve(dataset.samples.size());
    for (const Sample& sample : dataset.samples) record.files.push_back(make_file_record(sample));
    if (checksums == Checksums::immediate) record_checksums(name, dataset.samples, observer);
    return dataset;  // NOLINT(bugprone-return-const-ref-from-parameter): see the declaration
  }
  require(datasets_.contains(name), "cannot resume {}: it was started without {} images", directory_.string(), name);
  const DatasetRecord& record = datasets_.at(name);
  require(record.classes == dataset.classes, "cannot resume {} with different classes:\n  was: {}\n  now: {}",
          directory_.string(), join_truncated(record.classes, 100), join_truncated(dataset.classes, 100));
  const bool has_same_files = std::ranges::equal(record.files, dataset.samples, {}, &FileRecord::name, &Sample::name);
  const Dataset& restored = has_same_files ? dataset : restored_datasets_.emplace_back(restore_order(name, dataset));
  verify_files(name, restored, observer);
  return restored;
}

/// Returns `dataset` with one sample for each stored record, in the stored order.
Dataset InputManifest::restore_order(const std::string& name, const Dataset& dataset) const {
  // A list may name a file several times; a multimap keeps those in order.
  std::multimap<std::string_view, const Sample*> unmatched;
  for (const Sample& sample : dataset.samples) unmatched.emplace(sample.name, &sample);
  const fs::path root = dataset.samples.empty() ? fs::path() : get_root_directory(dataset.samples.front());
  Dataset restored = dataset;
  restored.samples.clear();
  std::vector<std::string> added, unlisted;
  for (const FileRecord& record : datasets_.at(name).files) {
    const auto match = unmatched.lower_bound(record.name);
    if (match != unmatched.end() && match->first == record.name) {
      restored.samples.push_back(*match->second);
      unmatched.erase(match);
      continue;
    }
    restored.samples.push_back({.file = root / record.name, .name = record.name, .label = record.label});
    if (path_exists(root / record.name)) unlisted.push_back(root / record.name);
  }
  for (const auto& [sample_name, sample] : unmatched) {
    if (!sample->iiif) added.push_back(sample->file);  // A download that failed at the start may succeed now.
  }
  require_no_files(directory_, added, "joined the dataset", "Remove what was added");
  require_no_files(directory_, unlisted, "left the dataset without being deleted", "Restore the labels");
  return restored;
}

void InputManifest::verify_files(const std::string& name, const Dataset& dataset, Observer& observer) {
  const std::vector<FileRecord>& records = datasets_.at(name).files;
  std::vector<std::string> changed, relabeled, deleted;
  std::vector<size_t> indices_to_read;
  for (size_t index = 0; index < records.size(); ++index) {
    const Sample& sample = dataset.samples[index];
    const FileRecord &stored = records[index], current = make_file_record(sample);
    if (current.byte_count < 0) {
      has_deleted_files_ = true;
      if (stored.byte_count >= 0) deleted.push_back(sample.file);
    } else if (current.byte_count != stored.byte_count) {
      changed.push_back(sample.file);
    } else if (current.label != stored.label || current.boxes_checksum != stored.boxes_checksum) {
      relabeled.push_back(sample.file);
    } else if (stored.checksum != kUnknownChecksum) {
      indices_to_read.push_back(index);
    }
  }
  const auto get_file = [&](size_t position) { return dataset.samples[indices_to_read[position]].file; };
  const std::vector<uint64_t> checksums = compute_file_checksums(indices_to_read.size(), get_file, observer);
  for (size_t position = 0; position < checksums.size(); ++position) {
    if (checksums[position] != records[indices_to_read[position]].checksum) changed.push_back(get_file(position));
  }
  require_no_files(directory_, changed, "changed", "Restore or delete what changed");
  require_no_files(directory_, relabeled, "got different labels", "Restore the labels");
  if (deleted.empty()) return;
  report_missing_files(directory_, fmt::format("images of the {}", name), deleted.size(), records.size(),
                       deleted.front(), observer);
  for (const std::string& file : deleted) report_unreadable_file(file, observer);
}

void InputManifest::record_checksums(const std::string& name, const std::vector<Sample>& samples, Observer& observer) {
  const auto dataset = datasets_.find(name);
  if (dataset == datasets_.end()) return;
  std::unordered_map<std::string_view, const fs::path*> files_by_name;
  for (const Sample& sample : samples) files_by_name.emplace(sample.name, &sample.file);
  std::vector<FileRecord*> pending;
  for (FileRecord& record : dataset->second.files) {
    if (record.checksum == kUnknownChecksum && files_by_name.contains(record.name)) pending.push_back(&record);
  }
  const std::vector<uint64_t> checksums = compute_file_checksums(
      pending.size(), [&](size_t index) { return *files_by_name.at(pending[index]->name); }, observer);
  for (size_t index = 0; index < pending.size(); ++index) pending[index]->checksum = checksums[index];
}

std::vector<int> InputManifest::pin_values(const std::string& key, std::vector<int> values) {
  if (!is_resumed_ || !pinned_values_.contains(key)) pinned_values_[key] = std::move(values);
  return pinned_values_.at(key);
}

void InputManifest::read(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  DatasetRecord* dataset = nullptr;
  std::string keyword, name;
  while (stream >> keyword && keyword != "end" && stream >> std::quoted(name)) {
    if (keyword == "dataset") {
      dataset = &datasets_[name];
    } else if (keyword == "class" && dataset != nullptr) {
      dataset->classes.push_back(name);
    } else if (keyword == "file" && dataset != nullptr) {
      FileRecord& record = dataset->files.emplace_back(FileRecord{name});
      stream >> record.label >> record.boxes_checksum >> record.byte_count >> record.checksum;
      if (record.label < -1 || record.label >= std::max<int64_t>(std::ssize(dataset->classes), 1)) break;
    } else if (size_t count = 0; keyword == "pin" && stream >> count) {
      std::vector<int>& values = pinned_values_[name];
      for (int value = 0; values.size() < count && stream >> value;) values.push_back(value);
    } else {
      break;
    }
  }
  require(keyword == "end", "{} is corrupt; delete it to resume with the same images, compared by name and size",
          file.string());
}

void InputManifest::write(const fs::path& directory) const {
  if (datasets_.empty()) return;
  std::ostringstream text;
  for (const auto& [name, dataset] : datasets_) {
    text << "dataset " << std::quoted(name) << '\n';
    for (const std::string& class_name : dataset.classes) text << "class " << std::quoted(class_name) << '\n';
    for (const FileRecord& file : dataset.files) {
      text << "file " << std::quoted(file.name)
           << fmt::format(" {} {} {} {}\n", file.label, file.boxes_checksum, file.byte_count, file.checksum);
    }
  }
  for (const auto& [key, values] : pinned_values_) {
    text << "pin " << std::quoted(key) << fmt::format(" {}", values.size());
    for (const int value : values) text << fmt::format(" {}", value);
    text << '\n';
  }
  text << "end\n";
  write_file(directory / kManifestFileName, text.view());
}

}  // namespace impasto
