#pragma once

#include <optional>

#include "pipelines/common/runtime.h"
#include "pipelines/inference/embedding_cache.h"

namespace impasto {

/// Embeds a list of items, and runs the network only on those that are not in the cache. Threads and ranks share the
/// work. Only the root rank accesses the cache, so all ranks get the same values.
struct CachedInference {
  std::string_view task;  ///< The label in progress reports.
  const EmbeddingCache& cache;
  uint64_t scope;
  Runtime runtime;
  int batch_size;  ///< A smaller batch is padded, since it would use other plans, which round differently.

  // These are called on several threads. The first two throw UnreadableFile.
  /// Returns the checksum of an item's contents. It is called again after read_input(), to detect a change.
  std::function<uint64_t(size_t)> compute_input_checksum;
  /// Returns an item as a batch of one, on the host.
  std::function<Tensor(size_t)> read_input;
  /// From a batch on the host to float32 {batch_size, width}.
  std::function<Tensor(const Tensor&)> forward;

  /// Calls on_result(index, embedding), or observer.skipped() for an unreadable item, for each index in [0, count), in
  /// order on the calling thread. If `on_result` throws UnreadableFile, that item is skipped too. Collective.
  void run(size_t count, const std::function<void(size_t, const std::vector<float>&)>& on_result,
           Observer& observer) const;

  /// Returns the embedding of each of 1 to `batch_size` inputs, without the cache.
  std::vector<std::vector<float>> infer_batch(std::vector<Tensor> inputs) const;
};

}  // namespace impasto
