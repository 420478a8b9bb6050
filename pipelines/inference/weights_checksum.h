#pragma once

#include "base/file_status.h"
#include "pipelines/inference/embedding_cache.h"

namespace impasto {

/// The content checksum of a weights file. The cache stores it under the file's path and status, so that an unchanged
/// file is hashed only once.
class WeightsChecksum {
 public:
  /// Collective.
  WeightsChecksum(fs::path file, const EmbeddingCache& cache, Observer& observer);

  uint64_t get_value() const { return value_; }
  /// Throws if the file no longer has this checksum. Call it after reading the weights.
  void require_unchanged() const;

 private:
  fs::path file_;
  std::optional<FileStatus> status_;  ///< Unset if it could not show a change.
  uint64_t value_ = 0;
};

}  // namespace impasto
