// Downloads from IIIF servers over a few connections. Requests carry no credentials.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/error.h"
#include "base/files.h"
#include "base/observer.h"
#include "data/hub/http.h"

namespace impasto::iiif {

/// A URL that is unavailable, or whose content is invalid. The message is the cause, without the URL.
class DownloadError : public Error {
 public:
  DownloadError(const std::string& cause, bool is_transient) : Error(cause), is_transient(is_transient) {}

  bool is_transient;  ///< The server is down or overloaded, so another request to it would fail too.
};

/// Returns the host and port of an http(s) URL.
std::string get_host(std::string_view url);

class Client {
 public:
  static constexpr size_t kConnectionCount = 4;

  struct Download {
    std::string url;
    fs::path path;
    int max_megabytes;
    /// Receives a temporary file with the content, and throws Error to reject it.
    std::function<void(const fs::path&)> validate;
  };

  explicit Client(Observer& observer) : observer_(observer) {}

  /// Calls job(0, session) to job(job_count - 1, session) on kConnectionCount threads, and reports the progress of
  /// `task`. The first exception cancels the other jobs and is rethrown.
  void run_jobs(std::string_view task, size_t job_count, const std::function<void(size_t, HttpSession&)>& job);

  /// Replaces `download.path` atomically, and retries after a transient failure. Throws DownloadError.
  void download_file(const Download& download, HttpSession& session);

 private:
  using Clock = std::chrono::steady_clock;

  struct HostState {
    Clock::time_point resume_time;  ///< A rate limit pauses all connections to the host until then.
    size_t failure_count = 0;       ///< Consecutive requests that the host did not serve, despite retries.
    bool has_reported_retry = false;
  };

  HttpResult receive_file(const Download& download, const fs::path& path, HttpSession& session) const;
  void wait_for_host(const std::string& host, Clock::time_point earliest_time);
  /// Updates the host's state after a failed attempt. Returns the time of the next one, or throws DownloadError.
  Clock::time_point schedule_retry(const std::string& host, const HttpResult& failure, int retry_count);

  Observer& observer_;
  std::array<HttpSession, kConnectionCount> sessions_;
  std::stop_source stop_source_;
  std::mutex mutex_;
  std::map<std::string, HostState> hosts_;
};

}  // namespace impasto::iiif
