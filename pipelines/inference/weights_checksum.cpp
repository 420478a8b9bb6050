#include "pipelines/inference/weights_checksum.h"

#include "base/checksum.h"
#include "base/error.h"
#include "distributed/host_collectives.h"

namespace impasto {
namespace {

uint64_t hash_weights_file(const fs::path& file) try {
  return compute_file_checksum(file);
} catch (const UnreadableFile& error) {
  fail("cannot read {}", error.what());  // A job would skip an image for an UnreadableFile, and continue.
}

}  // namespace

WeightsChecksum::WeightsChecksum(fs::path file, const EmbeddingCache& cache, Observer& observer)
    : file_(std::move(file)), status_(FileStatus::read(file_)) {
  if (status_ && status_->is_racy()) status_.reset();
  run_on_root_rank([&] {
    if (!status_) {
      value_ = hash_weights_file(file_);
      return;
    }
    const EmbeddingCache::Key key{compute_checksum("file checksum"),
                                  compute_checksum(fmt::format("{} {} {} {}", status_->size, status_->modification_time,
                                                               status_->change_time, fs::canonical(file_).string()))};
    if (const std::string stored = cache.find({&key, 1}, observer).front(); !stored.empty()) {
      value_ = std::stoull(stored, nullptr, 16);
      return;
    }
    value_ = hash_weights_file(file_);
    if (FileStatus::read(file_) == status_)
      cache.insert(std::array{EmbeddingCache::Entry{key, format_checksum(value_)}}, observer);
  });
  value_ = broadcast(value_);
}

void WeightsChecksum::require_unchanged() const {
  require((status_ && FileStatus::read(file_) == status_) || hash_weights_file(file_) == value_,
          "{} was modified while the job was running", file_.string());
}

}  // namespace impasto
