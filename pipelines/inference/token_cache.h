#pragma once

#include <map>
#include <mutex>

#include "base/files.h"
#include "base/observer.h"
#include "tensor/tensor.h"

namespace impasto {

/// Keeps uint8 token maps in memory and on disk, each within a budget. The files outlive the process, and processes can
/// share them. When the disk budget is full, the least recently used files of earlier jobs are deleted. This job's are
/// not: it reads its maps in a cycle, so it would delete each one just before its next use. Thread-safe.
class TokenCache {
 public:
  struct Settings {
    /// Reads IMPASTO_TOKEN_CACHE and IMPASTO_TOKEN_CACHE_GB.
    static Settings read_environment(size_t memory_bytes);

    size_t memory_bytes = 0, disk_bytes = 0;
    fs::path directory;
  };

  /// The ranks of a node split `memory_bytes`, and all ranks split the free part of `disk_bytes`.
  TokenCache(const Settings& settings, Observer& observer);

  /// Returns the map stored under `key`, or an undefined tensor if it is missing or corrupt.
  Tensor find(uint64_t key, const Shape& shape);
  /// Stores `tokens` wherever they fit. Once it is full or a write fails, the disk is only read.
  void insert(uint64_t key, const Tensor& tokens);

 private:
  struct StoredFile {
    fs::file_time_type last_use;
    size_t byte_count;
    fs::path path;
  };

  fs::path get_path(uint64_t key) const;
  void keep_in_memory(uint64_t key, std::string_view elements);
  void stop_writing(const std::string& reason);
  bool reserve_disk_space(size_t byte_count);

  const fs::path directory_;  ///< Empty if the disk is not used.
  Observer& observer_;
  std::mutex mutex_;
  std::map<uint64_t, std::string> memory_;
  size_t free_memory_bytes_;
  int64_t free_disk_bytes_ = 0;
  bool is_writable_ = true;
  std::vector<StoredFile> earlier_files_;  ///< Those that this rank may delete, most recently used first.
};

}  // namespace impasto
