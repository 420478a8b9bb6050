#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <optional>

#include "base/files.h"
#include "pipelines/inference/prediction_filter.h"

namespace impasto {

/// A model's predictions so far, one line per image. It is append-only, so an interruption can only corrupt its tail.
class PredictionJournal {
 public:
  /// The candidates of one image, or the reason it was skipped.
  struct Entry {
    Candidates candidates;
    std::optional<std::string> error;
  };

  /// Creates the file if it does not exist. Unless it has all `image_count` entries, it is truncated to the valid
  /// entries that fill whole batches, so a resumed job forms the same batches as an uninterrupted one and gives bitwise
  /// identical results.
  PredictionJournal(fs::path path, size_t image_count);

  size_t size() const { return size_; }
  void add(const Entry& entry);
  /// After this returns, the added entries survive termination of the process.
  void flush();
  /// Calls on_entry(index, entry) for each flushed entry, in order.
  void read(const std::function<void(size_t, const Entry&)>& on_entry) const;

 private:
  void check_write(bool succeeded) const;

  fs::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  size_t size_ = 0;
};

}  // namespace impasto
