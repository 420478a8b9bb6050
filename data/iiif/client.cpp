#include "data/iiif/client.h"

#include <atomic>
#include <future>
#include <random>

#include "base/text.h"
#include "data/hub/download.h"

namespace impasto::iiif {
namespace {

/// An image server may take this long to decode a large master file before it sends a byte.
constexpr long kInactivityTimeoutSeconds = 60;
constexpr long kTotalTimeoutSeconds = 1800;

/// Percent-encodes the bytes that manifests leave in ids although a URL cannot have them, such as spaces.
std::string encode_url(const std::string& url) {
  const size_t path_offset = url.find('/', url.find("//") + 2);
  std::string encoded;
  for (size_t index = 0; index < url.size(); ++index) {
    const auto byte = static_cast<uint8_t>(url[index]);
    encoded +=
        byte <= ' ' || (byte >= 127 && index > path_offset) ? fmt::format("%{:02X}", byte) : url.substr(index, 1);
  }
  return encoded;
}

std::string describe_error(const HttpResult& result) {
  const long status = result.response.status;
  if (!result.error.empty()) return result.error;
  if (status == 401 || status == 403) return fmt::format("access is restricted (HTTP {})", status);
  if (status == 404 || status == 410) return fmt::format("not found (HTTP {})", status);
  return describe_failure(result);
}

}  // namespace

std::string get_host(std::string_view url) {
  url.remove_prefix(url.find("//") + 2);
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  return to_lower(authority.substr(authority.rfind('@') + 1));
}

void Client::run_jobs(std::string_view task, size_t job_count, const std::function<void(size_t, HttpSession&)>& job) {
  std::atomic<size_t> next_index = 0, completed_count = 0;
  std::exception_ptr first_exception;
  const auto stop_on_exception = [&](const auto& function) {
    try {
      function();
    } catch (...) {
      if (stop_source_.request_stop()) first_exception = std::current_exception();
    }
  };
  const auto run_worker = [&](HttpSession* session) {
    stop_on_exception([&] {
      for (size_t index = 0; !stop_source_.stop_requested() && (index = next_index++) < job_count; ++completed_count)
        job(index, *session);
    });
  };
  std::vector<std::future<void>> workers;
  workers.reserve(kConnectionCount);
  for (size_t index = 0; index < std::min(kConnectionCount, job_count); ++index)
    workers.push_back(std::async(std::launch::async, run_worker, &sessions_[index]));
  stop_on_exception([&] {
    const auto report_progress = [&] {
      observer_.progress(task, static_cast<int64_t>(completed_count), static_cast<int64_t>(job_count), "");
    };
    bool has_reported = false;
    for (const std::future<void>& worker : workers) {
      for (; worker.wait_for(std::chrono::milliseconds(250)) == std::future_status::timeout; has_reported = true)
        report_progress();
    }
    if (has_reported) report_progress();
  });
  workers.clear();
  if (first_exception) std::rethrow_exception(first_exception);
}

HttpResult Client::receive_file(const Download& download, const fs::path& path, HttpSession& session) const {
  AtomicFileWriter file(path);
  int64_t byte_count = 0;
  const HttpRequest request{.url = encode_url(download.url),
                            .timeout_seconds = kInactivityTimeoutSeconds,
                            .total_timeout_seconds = kTotalTimeoutSeconds,
                            .accepts_compression = true,
                            .session = &session};
  HttpResult result = http_get(request, [&](const HttpResponse& /*response*/, std::string_view chunk) {
    byte_count += std::ssize(chunk);
    if (byte_count > download.max_megabytes * int64_t{1'000'000})
      throw DownloadError(fmt::format("its size exceeds the limit of {} MB", download.max_megabytes), false);
    file.write(chunk);
    return !stop_source_.stop_requested();
  });
  if (result.error.empty() && result.response.status == 200) file.commit();
  return result;
}

void Client::wait_for_host(const std::string& host, Clock::time_point earliest_time) {
  std::unique_lock lock(mutex_);
  const HostState& state = hosts_[host];
  const auto get_start_time = [&] { return std::max(earliest_time, state.resume_time); };
  while (Clock::now() < get_start_time() && !stop_source_.stop_requested())
    std::condition_variable_any().wait_until(lock, stop_source_.get_token(), get_start_time(), [] { return false; });
  if (stop_source_.stop_requested()) throw DownloadError("canceled", true);
  if (state.failure_count >= kConnectionCount)
    throw DownloadError(fmt::format("not requested, since {} has stopped serving requests", host), true);
}

Client::Clock::time_point Client::schedule_retry(const std::string& host, const HttpResult& failure, int retry_count) {
  const long status = failure.response.status;
  // A broken master file often gives status 500, which says nothing about the host's other images.
  const bool is_host_failure = failure.is_transient && status != 500 && status != 200;
  const std::optional<double> seconds = compute_retry_delay(failure, retry_count);
  const std::lock_guard lock(mutex_);
  HostState& state = hosts_[host];
  if (!seconds) {
    const bool is_delay_too_long = failure.is_transient && retry_count < kMaxRetryCount;
    state.failure_count = is_delay_too_long ? kConnectionCount : is_host_failure ? state.failure_count + 1 : 0;
    throw DownloadError(
        describe_error(failure) + (is_delay_too_long ? ", and asks for a delay of over 10 minutes" : ""),
        is_host_failure);
  }
  if (!std::exchange(state.has_reported_retry, true) || *seconds >= 30)
    observer_.note(fmt::format("{}: {}; retrying in {:g} s", host, describe_error(failure), *seconds));
  const auto time = Clock::now() + std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(*seconds));
  if (status == 429 || status == 503) state.resume_time = std::max(state.resume_time, time);
  return time;
}

void Client::download_file(const Download& download, HttpSession& session) {
  const std::string host = get_host(download.url);
  const fs::path temporary_path = fmt::format("{}.{:x}.part", download.path.string(), std::random_device()());
  Clock::time_point next_time;
  for (int retry_count = 0;; ++retry_count) {
    wait_for_host(host, next_time);
    const HttpResult result = receive_file(download, temporary_path, session);
    if (result.error.empty() && result.response.status == 200) break;
    next_time = schedule_retry(host, result, retry_count);
  }
  {
    const std::lock_guard lock(mutex_);
    if (hosts_[host].failure_count < kConnectionCount) hosts_[host].failure_count = 0;
  }
  try {
    download.validate(temporary_path);
  } catch (const Error& error) {
    fs::remove(temporary_path);
    const std::string message = error.what(), prefix = temporary_path.string() + ": ";
    throw DownloadError(message.substr(message.starts_with(prefix) ? prefix.size() : 0), false);
  }
  fs::rename(temporary_path, download.path);
}

}  // namespace impasto::iiif
