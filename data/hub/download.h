// Retried and resumable requests.
#pragma once

#include <chrono>
#include <optional>

#include "base/observer.h"
#include "data/hub/http.h"
#include "data/hub/verification.h"

namespace impasto {

/// The delay before the first retry. It doubles for each of the next three.
inline std::chrono::duration<double>& get_initial_retry_delay() {
  static std::chrono::duration<double> delay(1);
  return delay;
}

inline constexpr int kMaxRetryCount = 5;

/// Returns the seconds to wait after `failure`, which followed `retry_count` retries, or nullopt to give up. The
/// backoff is exponential, with huggingface_hub's delays, unless the server asks for a longer one of up to 10 minutes.
std::optional<double> compute_retry_delay(const HttpResult& failure, int retry_count);

/// Sends a HEAD request, and retries it after a transient failure.
HttpResult http_head_with_retries(const HttpRequest& request, Observer& observer);

struct Download {
  HttpRequest request;
  ExpectedContent expected;
  fs::path path;
  fs::path lock_path;         ///< Excludes other processes that download the same content.
  bool is_resumable;          ///< Whether `path` identifies the content, so that a partial download can be continued.
  std::string progress_task;  ///< Empty to report no progress.
};

/// Downloads to `path` + ".incomplete", and renames that file to `path` once it is verified. Does nothing if `path`
/// already has the expected content. Returns the cause of the last failure, or "" on success.
std::string download_file(const Download& download, Observer& observer);

/// Describes a failed transfer or an error status.
std::string describe_failure(const HttpResult& result);

}  // namespace impasto
