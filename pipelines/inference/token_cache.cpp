#include "pipelines/inference/token_cache.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"
#include "base/user_cache.h"
#include "distributed/process_group.h"

namespace impasto {
namespace {

// A file holds a map's elements, and then their checksum as text.
constexpr const char* kExtension = ".tokens";

}  // namespace

TokenCache::Settings TokenCache::Settings::read_environment(size_t memory_bytes) {
  const std::string limit = get_env({"IMPASTO_TOKEN_CACHE_GB"}, "8");
  const double gigabytes = parse_number(trim(limit)).value_or(-1);
  require<UsageError>(gigabytes >= 0 && gigabytes <= 1e6,
                      "IMPASTO_TOKEN_CACHE_GB must be a number from 0 to 1000000, not \"{}\"", limit);
  return {memory_bytes, static_cast<size_t>(gigabytes * 1e9),
          get_env({"IMPASTO_TOKEN_CACHE"}, get_user_cache_directory("tokens"))};
}

TokenCache::TokenCache(const Settings& settings, Observer& observer)
    : directory_(settings.disk_bytes > 0 ? settings.directory : fs::path()),
      observer_(observer),
      free_memory_bytes_(settings.memory_bytes / get_process_group().local_world_size) {
  if (directory_.empty()) return;
  const auto world_size = static_cast<size_t>(get_process_group().world_size);
  auto free_bytes = static_cast<int64_t>(settings.disk_bytes);
  std::error_code error;  // The directory may not exist yet, and another process may delete a file.
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_, error)) {
    if (entry.path().extension() != kExtension) continue;
    const size_t byte_count = entry.file_size(error);
    if (error) continue;
    free_bytes -= static_cast<int64_t>(byte_count);
    if (std::cmp_equal(fs::hash_value(entry.path()) % world_size, get_process_group().rank))
      earlier_files_.push_back({entry.last_write_time(error), byte_count, entry.path()});
  }
  std::ranges::sort(earlier_files_, std::greater(), &StoredFile::last_use);
  free_disk_bytes_ = free_bytes / static_cast<int64_t>(world_size);
}

Tensor TokenCache::find(uint64_t key, const Shape& shape) {
  const auto to_tensor = [&](std::string_view elements) {
    Tensor tokens = Tensor::empty(shape, DType::u8, Device::cpu);
    tokens.upload(elements.data());
    return tokens;
  };
  if (const std::lock_guard lock(mutex_); memory_.contains(key)) return to_tensor(memory_.at(key));
  if (directory_.empty()) return {};
  std::string stored;
  try {
    stored = read_file(get_path(key));
  } catch (const UnreadableFile&) {
    return {};
  }
  const std::string_view elements = std::string_view(stored).substr(0, shape.element_count());
  if (std::ssize(elements) != shape.element_count() ||
      stored.substr(elements.size()) != format_checksum(compute_checksum(elements))) {
    return {};
  }
  std::error_code ignored_error;  // A read-only cache still works.
  fs::last_write_time(get_path(key), fs::file_time_type::clock::now(), ignored_error);
  keep_in_memory(key, elements);
  return to_tensor(elements);
}

void TokenCache::insert(uint64_t key, const Tensor& tokens) {
  const std::string_view elements(static_cast<const char*>(tokens.data_ptr()), tokens.byte_count());
  keep_in_memory(key, elements);
  if (directory_.empty()) return;
  const std::string stored = std::string(elements) + format_checksum(compute_checksum(elements));
  if (!reserve_disk_space(stored.size())) return stop_writing("its budget is full. IMPASTO_TOKEN_CACHE_GB raises it");
  try {
    write_file(get_path(key), stored);
  } catch (const std::exception& error) {
    stop_writing(fmt::format("{}. IMPASTO_TOKEN_CACHE sets another directory", error.what()));
  }
}

void TokenCache::stop_writing(const std::string& reason) {
  if (const std::lock_guard lock(mutex_); !std::exchange(is_writable_, false)) return;
  observer_.note("no more tokens are cached on disk: " + reason);
}

fs::path TokenCache::get_path(uint64_t key) const { return directory_ / (format_checksum(key) + kExtension); }

void TokenCache::keep_in_memory(uint64_t key, std::string_view elements) {
  const std::lock_guard lock(mutex_);
  if (elements.size() <= free_memory_bytes_ && memory_.try_emplace(key, elements).second)
    free_memory_bytes_ -= elements.size();
}

bool TokenCache::reserve_disk_space(size_t byte_count) {
  const std::lock_guard lock(mutex_);
  if (!is_writable_) return false;
  for (; std::cmp_less(free_disk_bytes_, byte_count) && !earlier_files_.empty(); earlier_files_.pop_back()) {
    const StoredFile& file = earlier_files_.back();
    std::error_code error;
    if (fs::last_write_time(file.path, error) == file.last_use && fs::remove(file.path, error))
      free_disk_bytes_ += static_cast<int64_t>(file.byte_count);
  }
  if (std::cmp_less(free_disk_bytes_, byte_count)) return false;
  free_disk_bytes_ -= static_cast<int64_t>(byte_count);
  return true;
}

}  // namespace impasto
