#include "pipelines/inference/prediction_journal.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/text.h"

namespace impasto {
namespace {

using Entry = PredictionJournal::Entry;

constexpr size_t kResumeAlignment = 32;  ///< A multiple of every batch size.
constexpr size_t kFieldCount = 6;        ///< Numbers per detection.

/// Returns "-" and the error message, or "+" and each detection's label, score and corners, followed by the
/// uncertainty unless that is 0.
std::string format_entry(const Entry& entry) {
  std::string line = entry.error ? "-" + *entry.error : "+";
  std::ranges::replace(line, '\n', ' ');
  for (const auto& [box, label, score] : entry.candidates.detections) {
    line += fmt::format(" {} {} {} {} {} {}", label, score, box.left, box.top, box.right, box.bottom);
  }
  if (entry.candidates.uncertainty != 0) line += fmt::format(" {}", entry.candidates.uncertainty);
  return line + '\n';
}

std::optional<Entry> parse_entry(std::string_view line) {
  if (line.starts_with('-')) return Entry{.error = std::string(line.substr(1))};
  if (!line.starts_with('+')) return {};
  const std::vector<std::string_view> fields = split_words(line.substr(1));
  if (fields.size() % kFieldCount > 1) return {};
  Entry entry;
  std::array<float, kFieldCount> numbers{};
  for (size_t index = 0; index < fields.size(); ++index) {
    const std::optional<double> number = parse_number(fields[index]);
    if (!number) return {};
    numbers[index % kFieldCount] = static_cast<float>(*number);
    if (index % kFieldCount < kFieldCount - 1) continue;
    const auto [label, score, left, top, right, bottom] = numbers;
    entry.candidates.detections.push_back({{left, top, right, bottom}, static_cast<int>(label), score});
  }
  if (fields.size() % kFieldCount == 1) entry.candidates.uncertainty = numbers[0];
  return entry;
}

/// Calls on_entry(entry, byte offset of its end) until the end of the file, or the first corrupt or truncated line.
void scan_entries(const fs::path& path, const std::function<void(const Entry&, size_t)>& on_entry) {
  std::ifstream file(path, std::ios::binary);
  size_t end_offset = 0;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    const std::optional<Entry> entry = parse_entry(line);
    if (!entry) return;
    on_entry(*entry, end_offset += line.size() + 1);
  }
}

}  // namespace

PredictionJournal::PredictionJournal(fs::path path, size_t image_count) : path_(std::move(path)) {
  size_t valid_count = 0, valid_byte_count = 0;
  scan_entries(path_, [&](const Entry& /*entry*/, size_t end_offset) {
    ++valid_count;
    if (valid_count > image_count || (valid_count % kResumeAlignment != 0 && valid_count != image_count)) return;
    size_ = valid_count;
    valid_byte_count = end_offset;
  });
  file_.reset(std::fopen(path_.c_str(), "ab"));
  check_write(file_ != nullptr);
  fs::resize_file(path_, valid_byte_count);
}

void PredictionJournal::add(const Entry& entry) {
  const std::string line = format_entry(entry);
  check_write(std::fwrite(line.data(), 1, line.size(), file_.get()) == line.size());
  ++size_;
}

void PredictionJournal::flush() { check_write(std::fflush(file_.get()) == 0); }

void PredictionJournal::read(const std::function<void(size_t, const Entry&)>& on_entry) const {
  size_t index = 0;
  scan_entries(path_, [&](const Entry& entry, size_t /*end_offset*/) { on_entry(index++, entry); });
  require(index == size_, "{} contains {} predictions, expected {}; try --resume", path_.string(), index, size_);
}

void PredictionJournal::check_write(bool succeeded) const {
  if (!succeeded) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
}

}  // namespace impasto
