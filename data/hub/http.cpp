#include "data/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <exception>
#include <memory>
#include <optional>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"

namespace impasto {
namespace {

struct Transfer {
  CURL* curl;
  const HttpBodyCallback& on_chunk;
  HttpResult result;
  std::exception_ptr exception;  ///< Rethrown later, since exceptions must not unwind through libcurl.

  bool on_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      if (result.response.status / 100 == 3) result.redirects.push_back(std::move(result.response));
      result.response = {};
      curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &result.response.status);
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      result.response.headers.emplace(to_lower(line.substr(0, colon)), trim(line.substr(colon + 1)));
    }
    return true;
  }

  bool on_body(std::string_view chunk) {
    return (result.response.status != 200 && result.response.status != 206) || on_chunk(result.response, chunk);
  }

  template <bool (Transfer::*handler)(std::string_view)>
  static size_t callback(char* bytes, size_t /*item_size*/, size_t count, void* self) {
    auto* transfer = static_cast<Transfer*>(self);
    try {
      return (transfer->*handler)({bytes, count}) ? count : 0;
    } catch (...) {
      transfer->exception = std::current_exception();
      return 0;
    }
  }
};

bool is_transient(CURLcode code, long status) {
  constexpr std::array kCodes{CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT,
                              CURLE_SSL_CONNECT_ERROR,    CURLE_SEND_ERROR,      CURLE_RECV_ERROR,
                              CURLE_GOT_NOTHING,          CURLE_PARTIAL_FILE,    CURLE_HTTP2,
                              CURLE_HTTP2_STREAM};
  return std::ranges::contains(kCodes, code) || std::ranges::contains(std::array{408, 429, 500, 502, 503, 504}, status);
}

HttpResult perform_request(const HttpRequest& request, const HttpBodyCallback& on_chunk) {
  std::optional<HttpSession> own_session;
  CURL* curl = (request.session != nullptr ? *request.session : own_session.emplace()).get_curl_handle();
  Transfer transfer{curl, on_chunk};
  char error_buffer[CURL_ERROR_SIZE] = "";
  // Clears the pointers to these locals on return. The handle keeps its connections.
  const std::unique_ptr<CURL, decltype(&curl_easy_reset)> options_guard(curl, curl_easy_reset);

  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_NOBODY, on_chunk ? 0L : 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "impasto");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, request.timeout_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, request.timeout_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, request.total_timeout_seconds);
  if (request.accepts_compression) curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_buffer);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Transfer::callback<&Transfer::on_header>);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::callback<&Transfer::on_body>);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  if (!request.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  if (request.first_byte > 0) curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", request.first_byte).c_str());
  // The curl program and Python clients honor these variables, but libcurl leaves them to its caller.
  const std::string ca_bundle = get_env({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  if (!ca_bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, ca_bundle.c_str());

  const CURLcode code = curl_easy_perform(curl);
  if (transfer.exception) std::rethrow_exception(transfer.exception);
  if (code != CURLE_OK) transfer.result.error = *error_buffer != '\0' ? error_buffer : curl_easy_strerror(code);
  transfer.result.is_transient = is_transient(code, transfer.result.response.status);
  curl_off_t retry_after_seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_seconds);
  transfer.result.retry_after_seconds = retry_after_seconds;
  return std::move(transfer.result);
}

}  // namespace

HttpSession::HttpSession() : handle_(curl_easy_init(), curl_easy_cleanup) {
  require(handle_ != nullptr, "cannot initialize libcurl");
}

HttpResult http_head(const HttpRequest& request) { return perform_request(request, nullptr); }

HttpResult http_get(const HttpRequest& request, const HttpBodyCallback& on_chunk) {
  return perform_request(request, on_chunk);
}

}  // namespace impasto
