// HTTP requests through libcurl.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace impasto {

/// Keeps a connection open between requests. One thread uses it at a time.
class HttpSession {
 public:
  HttpSession();

  void* get_curl_handle() const { return handle_.get(); }

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

struct HttpRequest {
  std::string url;
  std::string token;               ///< Sent only to the scheme, host and port of `url`, not to other redirect targets.
  long timeout_seconds = 10;       ///< Connection and inactivity timeout.
  int64_t first_byte = 0;          ///< If positive, requests the range from this offset to the end.
  long total_timeout_seconds = 0;  ///< If positive, limits the duration of the whole transfer.
  bool accepts_compression = false;
  HttpSession* session = nullptr;  ///< If null, the request opens a new connection.
};

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< Keyed by lowercase name.

  std::string get_header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct HttpResult {
  HttpResponse response;  ///< The last response. Its status is 0 if there was none.
  std::vector<HttpResponse> redirects;
  std::string error;                ///< Why the transfer failed. Empty if it completed, whatever the status.
  bool is_transient = false;        ///< Whether the error or status is one that a retry may resolve.
  int64_t retry_after_seconds = 0;  ///< From Retry-After, which may be a duration or a date.
};

/// Receives part of a body. Returns false to abort the transfer.
using HttpBodyCallback = std::function<bool(const HttpResponse& response, std::string_view chunk)>;

/// Sends a HEAD request, following redirects.
HttpResult http_head(const HttpRequest& request);

/// Sends a GET request, following redirects, and passes each chunk of a 200 or 206 response's body to `on_chunk`.
HttpResult http_get(const HttpRequest& request, const HttpBodyCallback& on_chunk);

}  // namespace impasto
