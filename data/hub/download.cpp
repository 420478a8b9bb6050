#include "data/hub/download.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <random>
#include <thread>

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/text.h"

namespace impasto {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File open_for_appending(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  File file(std::fopen(path.c_str(), "abe"), std::fclose);
  if (!file) fail("cannot write {}: {}", path.string(), error ? error.message() : std::strerror(errno));
  return file;
}

/// Returns the delay that the server asks for, in Retry-After or in the Hub's RateLimit header.
double get_requested_delay_seconds(const HttpResult& result) {
  const std::string rate_limit = result.response.get_header("ratelimit");
  constexpr std::string_view kExhausted = "r=0;t=";
  if (const size_t index = rate_limit.find(kExhausted); index != std::string::npos)
    return std::strtod(&rate_limit[index + kExhausted.size()], nullptr);
  return parse_number(result.response.get_header("retry-after")).value_or(result.retry_after_seconds);
}

class Backoff {
 public:
  explicit Backoff(Observer& observer) : observer_(observer) {}

  /// Sleeps before the next attempt. Returns false at once if there should be none.
  bool wait_for_retry(const HttpResult& failure) {
    const std::optional<double> seconds = compute_retry_delay(failure, retry_count_);
    if (!seconds) return false;
    observer_.note(fmt::format("download failed: {}; retry {} of {} in {:g} s", describe_failure(failure),
                               ++retry_count_, kMaxRetryCount, *seconds));
    std::this_thread::sleep_for(std::chrono::duration<double>(*seconds));
    return true;
  }

  void reset() { retry_count_ = 0; }

 private:
  Observer& observer_;
  int retry_count_ = 0;
};

/// The part of a download that has been received.
class PartialFile {
 public:
  PartialFile(fs::path path, bool is_persistent)
      : path_(std::move(path)), file_(open_for_appending(path_)), is_persistent_(is_persistent) {
    std::setvbuf(file_.get(), nullptr, _IONBF, 0);
    byte_count_ = static_cast<int64_t>(fs::file_size(path_));
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile() {
    if (!is_persistent_ || byte_count_ == 0) std::remove(path_.c_str());
  }

  const fs::path& path() const { return path_; }
  int64_t byte_count() const { return byte_count_; }

  void append(std::string_view bytes) {
    require_success(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
    byte_count_ += std::ssize(bytes);
  }

  void clear() {
    require_success(ftruncate(fileno(file_.get()), 0) == 0);
    byte_count_ = 0;
  }

  void commit(const fs::path& destination) {
    require_success(fsync(fileno(file_.get())) == 0 && std::rename(path_.c_str(), destination.c_str()) == 0);
  }

 private:
  void require_success(bool succeeded) const {
    if (!succeeded) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
  }

  fs::path path_;
  File file_;
  bool is_persistent_;
  int64_t byte_count_;
};

/// Discards content that is wrong, and returns a failure that is retried from the first byte.
HttpResult discard_content(PartialFile& file, const std::string& error) {
  file.clear();
  HttpResult failure;
  failure.error = error;
  failure.is_transient = true;
  return failure;
}

/// Requests the bytes that `file` lacks, and appends them.
HttpResult receive_remainder(const Download& download, PartialFile& file, Observer& observer) {
  HttpRequest request = download.request;
  request.first_byte = file.byte_count();
  const int64_t expected_count = download.expected.byte_count;
  bool is_first_chunk = true;
  std::string error;
  HttpResult result = http_get(request, [&](const HttpResponse& response, std::string_view chunk) {
    if (std::exchange(is_first_chunk, false)) {
      if (response.status == 200) {
        file.clear();  // The server ignored the range.
      } else if (!response.get_header("content-range").starts_with(fmt::format("bytes {}-", request.first_byte))) {
        error = fmt::format("the server sent a range that does not start at byte {}", request.first_byte);
        return false;
      }
    }
    file.append(chunk);
    if (expected_count >= 0 && file.byte_count() > expected_count) {
      error = find_content_error(file.path(), download.expected);
      return false;
    }
    if (!download.progress_task.empty() && expected_count > 0)
      observer.progress(download.progress_task, file.byte_count(), expected_count, "");
    return true;
  });
  if (result.response.status == 416) error = "the server rejected the range (HTTP 416)";
  if (error.empty()) return result;
  return discard_content(file, error);
}

/// Makes one attempt to complete and verify `file`. Returns the failure, if any.
std::optional<HttpResult> complete_file(const Download& download, PartialFile& file, Observer& observer) {
  if (!download.is_resumable) file.clear();
  if (file.byte_count() != download.expected.byte_count) {
    HttpResult result = receive_remainder(download, file, observer);
    if (!result.error.empty() || (result.response.status != 200 && result.response.status != 206)) return result;
  }
  const std::string error = find_content_error(file.path(), download.expected);
  if (error.empty()) return std::nullopt;
  return discard_content(file, error);
}

}  // namespace

std::optional<double> compute_retry_delay(const HttpResult& failure, int retry_count) {
  constexpr double kMaxDelaySeconds = 600;
  if (!failure.is_transient || retry_count == kMaxRetryCount) return std::nullopt;
  const double seconds = std::max(get_initial_retry_delay().count() * (1 << std::min(retry_count, 3)),
                                  get_requested_delay_seconds(failure));
  return seconds <= kMaxDelaySeconds ? std::optional(seconds) : std::nullopt;
}

std::string describe_failure(const HttpResult& result) {
  const long status = result.response.status;
  if (!result.error.empty()) return result.error;
  if (status == 401 || status == 403) return fmt::format("the name is wrong, or needs HF_TOKEN (HTTP {})", status);
  if (status == 404) return "there is no such model, revision or file (HTTP 404)";
  return fmt::format("the server returned HTTP {}", status);
}

HttpResult http_head_with_retries(const HttpRequest& request, Observer& observer) {
  for (Backoff backoff(observer);;) {
    HttpResult result = http_head(request);
    if (!backoff.wait_for_retry(result)) return result;
  }
}

std::string download_file(const Download& download, Observer& observer) {
  const File lock = open_for_appending(download.lock_path);
  const bool is_locked = flock(fileno(lock.get()), LOCK_EX) == 0;
  if (path_exists(download.path) && find_content_error(download.path, download.expected).empty()) return "";

  // On a file system without flock(), each process needs its own partial file.
  const std::string suffix = is_locked ? ".incomplete" : fmt::format(".{:x}.incomplete", std::random_device()());
  PartialFile file(download.path.string() + suffix, is_locked && download.is_resumable);
  Backoff backoff(observer);
  int64_t max_byte_count = file.byte_count();
  while (const std::optional<HttpResult> failure = complete_file(download, file, observer)) {
    if (download.is_resumable && file.byte_count() > max_byte_count) {
      max_byte_count = file.byte_count();
      backoff.reset();  // A connection that keeps dropping still finishes, as long as it makes progress.
    }
    if (!backoff.wait_for_retry(*failure)) return describe_failure(*failure);
  }
  file.commit(download.path);
  return "";
}

}  // namespace impasto
