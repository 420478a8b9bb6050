// The shared loop for running a model over many images.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/parallel.h"
#include "data/dataset.h"
#include "distributed/sharding.h"

namespace impasto {

/// Collective.
inline void require_same_images_on_all_ranks(std::span<const Sample> samples) {
  if (!get_process_group().is_distributed) return;
  size_t checksum = 0;
  for (const Sample& sample : samples) checksum = 31 * checksum + fs::hash_value(sample.file);
  require_same_on_all_ranks("image lists", fmt::format("{} images, checksum {:x}", samples.size(), checksum));
}

/// Each thread reads one batch and runs inference on it. Samples are processed in chunks of batches, which keeps the
/// outputs in order and bounds their memory. Batches are sharded across ranks, and every rank receives every output.
template <class Input, class Output>
struct BatchedInference {
  std::string_view task;  ///< The label in progress reports.
  int batch_size;
  /// Throws UnreadableFile.
  std::function<Input(const Sample&)> read;
  /// Returns one output per input. Receives 1 to `batch_size` inputs.
  std::function<std::vector<Output>(const std::vector<Input>&)> infer;
  /// If set, a batch only contains images with the same padded size. Throws UnreadableFile.
  std::function<Size(const Sample&)> get_padded_size;

  /// Calls on_result(sample index, output), or observer.skipped() for an unreadable file, for each sample in order on
  /// the calling thread. If `on_result` throws UnreadableFile, that file is skipped too. Progress is reported after
  /// each chunk.
  void run(std::span<const Sample> samples, const std::function<void(size_t, const Output&)>& on_result,
           Observer& observer) const {
    require_same_images_on_all_ranks(samples);
    const size_t chunk_size = size_t{16} * batch_size * broadcast(get_thread_count()) * get_process_group().world_size;
    for (size_t first = 0; first < samples.size(); first += chunk_size) {
      std::vector<Slot> chunk;
      for (const Sample& sample : samples.subspan(first, std::min(chunk_size, samples.size() - first))) {
        chunk.push_back({&sample});
      }
      for_each_batch(make_batches(chunk), [&](const Batch& batch) { infer_batch(batch); });
      for (size_t index = 0; index < chunk.size(); ++index) {
        Slot& slot = chunk[index];
        slot.try_run([&] { on_result(first + index, *slot.output); });
        if (slot.error) observer.skipped(*slot.error);
      }
      observer.progress(task, static_cast<int64_t>(first + chunk.size()), std::ssize(samples), "");
    }
  }

 private:
  struct Slot {
    const Sample* sample;
    Size padded_size;
    std::optional<Output> output;
    std::optional<std::string> error;

    /// Calls `function` unless `error` is set, and stores any UnreadableFile that it throws in `error`.
    void try_run(const std::function<void()>& function) {
      try {
        if (!error) function();
      } catch (const UnreadableFile& exception) {
        error = exception.what();
      }
    }
  };
  using Batch = std::vector<Slot*>;

  /// Calls `function` once per batch, on one thread of one rank, then all-gathers the slots.
  static void for_each_batch(const std::vector<Batch>& batches, const std::function<void(const Batch&)>& function) {
    const std::vector<size_t> local_indices = get_local_indices(batches.size());
    parallel_for(std::ssize(local_indices), [&](int64_t index) { function(batches[local_indices[index]]); });
    if (!get_process_group().is_distributed) return;
    all_gather_field(batches, &Slot::padded_size);
    all_gather_field(batches, &Slot::output);
    all_gather_field(batches, &Slot::error);
  }

  template <class Field>
  static void all_gather_field(const std::vector<Batch>& batches, Field Slot::* field) {
    std::vector<std::vector<Field>> fields(batches.size());
    for (const size_t index : get_local_indices(batches.size())) {
      for (const Slot* slot : batches[index]) fields[index].push_back(slot->*field);
    }
    all_gather_results(fields);
    for (size_t batch = 0; batch < batches.size(); ++batch) {
      for (size_t slot = 0; slot < batches[batch].size(); ++slot) batches[batch][slot]->*field = fields[batch][slot];
    }
  }

  std::vector<Batch> make_batches(std::vector<Slot>& chunk) const {
    if (get_padded_size && batch_size > 1) {
      std::vector<Batch> singles;
      singles.reserve(chunk.size());
      for (Slot& slot : chunk) singles.push_back({&slot});
      for_each_batch(singles, [&](const Batch& single) {
        single[0]->try_run([&] { single[0]->padded_size = get_padded_size(*single[0]->sample); });
      });
    }
    std::vector<Batch> batches;
    std::map<std::pair<int, int>, size_t> open_batches;  // Index of the latest batch of each padded size.
    for (Slot& slot : chunk) {
      const auto [open_batch, inserted] = open_batches.try_emplace({slot.padded_size.width, slot.padded_size.height});
      if (inserted || std::ssize(batches[open_batch->second]) == batch_size) {
        open_batch->second = batches.size();
        batches.emplace_back();
      }
      batches[open_batch->second].push_back(&slot);
    }
    return batches;
  }

  void infer_batch(Batch batch) const {
    std::vector<Input> inputs;
    for (Slot* slot : batch) slot->try_run([&] { inputs.push_back(read(*slot->sample)); });
    std::erase_if(batch, [](const Slot* slot) { return slot->error.has_value(); });
    if (batch.empty()) return;
    std::vector<Output> outputs = infer(inputs);
    for (size_t index = 0; index < batch.size(); ++index) batch[index]->output = std::move(outputs[index]);
  }
};

}  // namespace impasto
