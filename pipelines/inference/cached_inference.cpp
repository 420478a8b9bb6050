#include "pipelines/inference/cached_inference.h"

#include <algorithm>

#include "pipelines/common/file_checksums.h"
#include "pipelines/inference/batched_inference.h"

namespace impasto {
namespace {

/// The items that are looked up at once. It is large so that a few scattered misses still fill their batches.
constexpr size_t kChunkSize = 16384;

struct Item {
  size_t index;
  uint64_t checksum;
  std::vector<float> embedding;  ///< Empty for a miss.
  std::string error;
};

/// Collects the messages of BatchedInference, so that they can be reported in order with the cache's hits.
struct SkippedMessages : Observer {
  void skipped(std::string_view message) override { messages.emplace_back(message); }

  std::vector<std::string> messages;
};

uint64_t try_compute_checksum(const CachedInference& inference, size_t index) try {
  return inference.compute_input_checksum(index);
} catch (const UnreadableFile&) {
  return kUnknownChecksum;  // read_input() reports the cause.
}

std::vector<Item> look_up_items(const CachedInference& inference, size_t first, size_t count,
                                const std::function<void()>& report_progress, Observer& observer) {
  std::vector<uint64_t> checksums(count);
  const std::vector<size_t> offsets = get_local_indices(count);
  parallel_for(std::ssize(offsets), [&](int64_t position) {
    checksums[offsets[position]] = try_compute_checksum(inference, first + offsets[position]);
    report_progress();
  });
  all_gather_results(checksums);

  // all_gather_results() sends element 0 from the root rank to the others.
  std::vector<std::vector<std::string>> values(1);
  run_on_root_rank([&] {
    std::vector<EmbeddingCache::Key> keys;
    keys.reserve(count);
    for (const uint64_t checksum : checksums) keys.push_back({inference.scope, checksum});
    values[0] = inference.cache.find(keys, observer);
  });
  all_gather_results(values);

  std::vector<Item> items;
  items.reserve(count);
  for (size_t offset = 0; offset < count; ++offset) {
    const std::string value = std::move(values[0][offset]);
    items.push_back({first + offset, checksums[offset], std::vector<float>(value.size() / sizeof(float))});
    std::vector<float>& embedding = items.back().embedding;
    std::copy_n(value.data(), embedding.size() * sizeof(float), reinterpret_cast<char*>(embedding.data()));
  }
  return items;
}

/// Sets each item's embedding or error, and inserts the embeddings into the cache.
void compute_items(const CachedInference& inference, std::span<Item* const> items,
                   const std::function<void()>& report_progress, Observer& observer) {
  std::vector<Sample> samples(items.size());
  for (int64_t position = 0; position < std::ssize(items); ++position) samples[position].id = position;
  std::vector<size_t> changed_indices;
  std::mutex mutex;
  const auto read_input = [&](const Sample& sample) {
    report_progress();
    const Item& item = *items[sample.id];
    Tensor input = inference.read_input(item.index);
    if (item.checksum == kUnknownChecksum || try_compute_checksum(inference, item.index) != item.checksum) {
      const std::scoped_lock lock(mutex);
      changed_indices.push_back(item.index);
    }
    return input;
  };
  SkippedMessages skipped;
  const BatchedInference<Tensor, std::vector<float>> batched{
      .batch_size = inference.batch_size, .read = read_input, .infer = [&](const std::vector<Tensor>& inputs) {
        return inference.infer_batch(inputs);
      }};
  batched.run(
      samples, [&](size_t position, const std::vector<float>& row) { items[position]->embedding = row; }, skipped);

  changed_indices = all_gather_values(changed_indices);
  std::vector<EmbeddingCache::Entry> entries;
  auto message = skipped.messages.begin();
  for (Item* item : items) {
    if (item->embedding.empty()) {
      item->error = *message++;
    } else if (!std::ranges::contains(changed_indices, item->index)) {
      entries.push_back(
          {{inference.scope, item->checksum},
           {reinterpret_cast<const char*>(item->embedding.data()), item->embedding.size() * sizeof(float)}});
    }
  }
  run_on_root_rank([&] { inference.cache.insert(entries, observer); });
}

}  // namespace

void CachedInference::run(size_t count, const std::function<void(size_t, const std::vector<float>&)>& on_result,
                          Observer& observer) const {
  // The misses of one transaction: a few seconds of work, which is all that an interruption loses.
  const size_t group_size = static_cast<size_t>(std::max(16, 4 * batch_size)) * broadcast(get_thread_count()) *
                            get_process_group().world_size;
  int64_t completed_count = 0;
  // Also called for each item in progress, so that the observer can cancel the job promptly.
  const auto report_progress = [&] { observer.progress(task, completed_count, static_cast<int64_t>(count), ""); };
  for (size_t first = 0; first < count; first += kChunkSize) {
    std::vector<Item> items =
        look_up_items(*this, first, std::min(kChunkSize, count - first), report_progress, observer);
    for (auto begin = items.begin(), end = begin; begin != items.end(); begin = end) {
      std::vector<Item*> misses;
      for (; end != items.end() && misses.size() < group_size; ++end) {
        if (end->embedding.empty()) misses.push_back(&*end);
      }
      if (!misses.empty()) compute_items(*this, misses, report_progress, observer);
      for (Item& item : std::span(begin, end)) {
        try {
          if (item.error.empty()) on_result(item.index, item.embedding);
        } catch (const UnreadableFile& error) {
          item.error = error.what();
        }
        if (!item.error.empty()) observer.skipped(item.error);
      }
      completed_count += end - begin;
      report_progress();
    }
  }
}

std::vector<std::vector<float>> CachedInference::infer_batch(std::vector<Tensor> inputs) const {
  std::vector<std::vector<float>> rows(inputs.size());
  inputs.resize(batch_size, Tensor(inputs.back()));
  const Tensor batch = concat(inputs);
  const auto lock = runtime.lock_device();
  const Tensor embeddings = forward(batch).to(Device::cpu);
  for (int index = 0; index < std::ssize(rows); ++index) rows[index] = embeddings.slice(index, 1).to_floats();
  return rows;
}

}  // namespace impasto
