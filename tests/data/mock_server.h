#pragma once

#include <arpa/inet.h>
#include <fmt/core.h>
#include <unistd.h>

#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "tests/support/catch.h"

namespace impasto::test {

struct Response {
  std::string status = "200 OK";
  std::string headers;
  std::string body;
  size_t sent_byte_count = SIZE_MAX;  ///< The connection is closed after this much of the body.
};

/// An HTTP server on a loopback port.
class MockServer {
 public:
  using Handler = std::function<Response(const std::string& path)>;

  /// Sends `responses` in order, and then repeats the last.
  explicit MockServer(std::deque<Response> responses)
      : MockServer([responses = std::move(responses)](const std::string& /*path*/) mutable {
          const Response response = responses.front();
          if (responses.size() > 1) responses.pop_front();
          return response;
        }) {}
  explicit MockServer(Handler handler) : handler_(std::move(handler)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic_address = reinterpret_cast<sockaddr*>(&address);
    REQUIRE((bind(socket_, generic_address, size) == 0 && listen(socket_, 16) == 0 &&
             getsockname(socket_, generic_address, &size) == 0));
    url = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this] { serve(); });
  }
  ~MockServer() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  std::string take_requests() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, "");
  }

  std::string url;

 private:
  void serve() {
    for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) {
      std::string request;
      for (char byte = 0; !request.ends_with("\r\n\r\n") && read(client, &byte, 1) == 1;) request += byte;
      const std::lock_guard lock(mutex_);
      requests_ += request;
      const size_t path_offset = request.find(' ') + 1;
      const Response response = handler_(request.substr(path_offset, request.find(' ', path_offset) - path_offset));
      const std::string bytes = fmt::format(
          "HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", response.status, response.body.size(),
          response.headers, response.body.substr(0, request.starts_with("HEAD") ? 0 : response.sent_byte_count));
      send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    }
  }

  Handler handler_;
  std::string requests_;
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::mutex mutex_;
  std::thread thread_;
};

}  // namespace impasto::test
