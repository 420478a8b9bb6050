#include "base/file_status.h"

#include <sys/stat.h>

#include <chrono>

namespace impasto {
namespace {

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

/// Wraps around for a time after the year 2262.
int64_t to_nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kNanosecondsPerSecond + time.tv_nsec);
}

}  // namespace

std::optional<FileStatus> FileStatus::read(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileStatus{status.st_size, to_nanoseconds(status.st_mtim), to_nanoseconds(status.st_ctim)};
}

bool FileStatus::is_racy() const {
  using namespace std::chrono_literals;
  // FAT's timestamps have a resolution of 2 s. Finer ones advance with the kernel's tick, or every 10 ms on exFAT.
  const std::chrono::nanoseconds resolution = change_time % kNanosecondsPerSecond == 0 ? 2s : 20ms;
  const auto age = std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(change_time);
  return std::chrono::abs(age) <= resolution;
}

}  // namespace impasto
