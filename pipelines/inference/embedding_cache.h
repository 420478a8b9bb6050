// The store of embeddings that all commands share: one SQLite database of bounded size. See docs/searching.md.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "base/files.h"
#include "base/observer.h"

namespace impasto {

struct EmbeddingCacheSettings {
  /// Reads IMPASTO_EMBEDDING_CACHE and IMPASTO_EMBEDDING_CACHE_GB.
  static EmbeddingCacheSettings read_environment();

  fs::path directory;
  int64_t max_byte_count = 0;  ///< 0 disables the cache.
  /// A hit updates the entry's access time only if that is older, so that most lookups write nothing.
  int64_t access_time_resolution_seconds = 600;
};

/// A persistent map with least-recently-used eviction, which any number of threads and processes can use at once. A
/// corrupt entry is a miss. No I/O error is thrown: the first is reported to the observer, and the job continues.
class EmbeddingCache {
 public:
  struct Key {
    uint64_t scope;  ///< Identifies the function that computes the value, such as a model and its numerics.
    uint64_t input;  ///< The checksum of that function's input.
  };

  struct Entry {
    Key key;
    std::string value;
  };

  explicit EmbeddingCache(EmbeddingCacheSettings settings = EmbeddingCacheSettings::read_environment())
      : settings_(std::move(settings)) {}

  /// Returns each key's value, or an empty string for a miss.
  std::vector<std::string> find(std::span<const Key> keys, Observer& observer) const;
  /// Stores `entries` in one transaction.
  void insert(std::span<const Entry> entries, Observer& observer) const;

 private:
  class Database;

  /// Opens the database, calls `function`, and handles its errors.
  void access_database(const std::function<void(Database&)>& function, Observer& observer) const;

  EmbeddingCacheSettings settings_;
  mutable std::atomic<bool> has_reported_error_ = false;
};

}  // namespace impasto
