#include "data/hub/hub.h"

#include <unistd.h>

#include <deque>

#include "base/scoped_value.h"
#include "data/hub/download.h"
#include "tests/data/mock_server.h"
#include "tests/support/catch.h"
#include "tests/support/environment.h"
#include "tests/support/memory_limit.h"
#include "tests/support/recording_observer.h"
#include "tests/support/scratch.h"
#include "tests/support/weights_files.h"

namespace impasto {
namespace {

const std::string kWeights = test::make_safetensors("{}", test::repeat_string("0123456789", 10));
const std::string kConfig = "{\"a\": 1}\n", kHtml = "<!DOCTYPE html><title>Log in</title>";
const std::string kCommit(40, 'c');
// From Python's hashlib: the SHA-256 of kWeights, and the Git blob ID of kConfig.
const std::string kWeightsDigest = "791fb95e4d83c368348e450d616ac7baece8677004128a7248dfab6b0a6ad5b4";
const std::string kConfigDigest = "cb5b2f69babc53f9145b45ad20b9a075d48717ef";

using test::MockServer;
using test::Response;

Response make_hub_response(const std::string& body = kWeights, const std::string& digest = kWeightsDigest) {
  return {.headers = fmt::format("X-Repo-Commit: {}\r\nETag: \"{}\"\r\n", kCommit, digest), .body = body};
}

Response make_range_response(size_t first_byte, size_t sent_byte_count = SIZE_MAX) {
  return {"206 Partial Content", fmt::format("Content-Range: bytes {}-109/110\r\n", first_byte),
          kWeights.substr(first_byte), sent_byte_count};
}

Response make_truncated_response(size_t sent_byte_count) {
  return {.body = kWeights, .sent_byte_count = sent_byte_count};
}

const Response kEntryNotFound{"404 Not Found", "X-Error-Code: EntryNotFound\r\nX-Repo-Commit: " + kCommit + "\r\n"};

/// An environment with an empty hub cache, no token and no proxy.
struct HubFixture : test::ScopedEnvironment {
  HubFixture() {
    for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN",
                             "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
                             "HF_HUB_DISABLE_SYMLINKS", "HF_HUB_DISABLE_PROGRESS_BARS"})
      set(name, std::nullopt);
    set("no_proxy", "*");
    set("HF_HOME", home.path());
    serve({kEntryNotFound});
  }

  /// Replaces the server at HF_ENDPOINT.
  void serve(std::deque<Response> responses) { set("HF_ENDPOINT", hub.emplace(std::move(responses)).url); }

  fs::path resolve_weights(const std::string& name = "org/net") { return find_weights(name, recorder); }

  int count_cached_files() const {
    int count = 0;
    std::error_code ignored;
    for (const auto& entry : fs::recursive_directory_iterator(cache, ignored)) count += entry.is_directory() ? 0 : 1;
    return count;
  }

  ScopedValue<std::chrono::duration<double>> retry_delay{get_initial_retry_delay(), std::chrono::milliseconds(1)};
  test::ScratchDirectory home;
  test::RecordingObserver recorder;
  std::optional<MockServer> hub;
  fs::path cache = home / "hub/models--org--net";
  fs::path snapshot = cache / "snapshots" / kCommit;
};

TEST_CASE_METHOD(HubFixture, "hub: weights are downloaded once, into the cache layout, and redirects omit the token") {
  MockServer storage({{.headers = "ETag: \"" + std::string(64, 'f') + "\"\r\n", .body = kWeights}});
  serve({{"302 Found",
          fmt::format("X-Repo-Commit: {}\r\nX-Linked-ETag: \"{}\"\r\nX-Linked-Size: 110\r\nLocation: {}/blob\r\n",
                      kCommit, kWeightsDigest, storage.url)}});
  write_file(home / "token", "made-up\n");

  const fs::path file = resolve_weights();
  CHECK(file == snapshot / "model.safetensors");
  CHECK(fs::read_symlink(file) == "../../blobs/" + kWeightsDigest);
  CHECK(read_file(file) == kWeights);
  CHECK(read_file(cache / "refs/main") == kCommit);
  CHECK((recorder.done == 110 && recorder.total == 110));
  CHECK_THAT(hub->take_requests(),
             HasSubstring("GET /org/net/resolve/main/model.safetensors") && HasSubstring("Bearer made-up"));
  CHECK_THAT(storage.take_requests(), HasSubstring("GET /blob") && !HasSubstring("made-up"));

  CHECK(resolve_weights() == file);
  CHECK(resolve_weights("org/net@" + kCommit) == file);
  CHECK(resolve_weights(file) == file);
  CHECK(resolve_weights(snapshot) == file);
  CHECK(hub->take_requests().empty());

  CHECK(resolve_weights("org/net@refs/pr/1") == file);
  CHECK_THAT(hub->take_requests(), HasSubstring("refs%2Fpr%2F1") && !HasSubstring("GET"));
}

TEST_CASE_METHOD(HubFixture, "hub: the environment variables have huggingface_hub's meaning") {
  serve({make_hub_response()});
  set("HUGGING_FACE_HUB_TOKEN", "made-up");
  set("HUGGINGFACE_HUB_CACHE", "${HF_HOME}/legacy");
  CHECK(resolve_weights().string().starts_with((home / "legacy").string()));
  CHECK_THAT(hub->take_requests(), HasSubstring("Bearer made-up"));

  set("HF_HUB_CACHE", "$HF_HOME/hub");
  set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "True");
  set("HF_HUB_DISABLE_SYMLINKS", "1");
  CHECK(resolve_weights() == snapshot / "model.safetensors");
  CHECK(fs::is_regular_file(fs::symlink_status(snapshot / "model.safetensors")));
  CHECK_THAT(hub->take_requests(), HasSubstring("GET") && !HasSubstring("made-up"));

  set(GENERATE("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"), "1");
  CHECK(read_file(resolve_weights()) == kWeights);
  CHECK_THROWS_WITH(resolve_weights("org/other"), HasSubstring("HF_HUB_OFFLINE"));
  CHECK(hub->take_requests().empty());
}

TEST_CASE_METHOD(HubFixture, "hub: a failed download reports the cause and caches nothing") {
  const std::string corrupt = kWeights.substr(0, 109) + "x";
  const std::vector<std::pair<std::deque<Response>, std::string>> cases{
      {{make_hub_response(corrupt)}, "expected " + kWeightsDigest},
      {{make_hub_response(), {.body = kWeights.substr(0, 50)}}, "received 50 of 110 bytes"},
      {{make_hub_response(), {.body = kWeights + "x"}}, "received 111 of 110 bytes"},
      {{make_hub_response(), {.body = kHtml}}, "HTML page"},
      {{{.body = kHtml}}, "HTML page"},
      {{{.body = "{\"error\": \"quota\"}"}}, "not a .safetensors file"},
      {{make_truncated_response(50)}, "cannot download org/net"},
      {{{"404 Not Found"}}, "no such model"},
      {{{"404 Not Found", "X-Error-Code: RevisionNotFound\r\n"}}, "no such model, revision"},
      {{{"401 Unauthorized"}}, "HF_TOKEN"},
      {{{"503 Unavailable"}}, "HTTP 503"},
      {{{"429 Too Many Requests", "Retry-After: 86400\r\n"}}, "HTTP 429"}};
  for (const auto& [responses, cause] : cases) {
    serve(responses);
    CHECK_THROWS_WITH(resolve_weights(), HasSubstring(cause));
    CHECK(count_cached_files() == 0);
  }
  for (const char* name : {"net", "directory/net.safetensors", "../net", "org/net@../up"})
    CHECK_THROWS_WITH(resolve_weights(name), HasSubstring("no such file"));
}

TEST_CASE_METHOD(HubFixture, "hub: transient failures are retried with exponential backoff") {
  const Response unavailable{"503 Unavailable"};
  serve({{"429 Too Many Requests", "RateLimit: \"resolvers\";r=0;t=0.02\r\n"},
         make_hub_response(),
         unavailable,
         unavailable,
         {.body = kHtml},
         {.body = kWeights}});
  CHECK(read_file(resolve_weights()) == kWeights);
  CHECK_THAT(recorder.notes, HasSubstring("429; retry 1 of 5 in 0.02 s") &&
                                 HasSubstring("503; retry 1 of 5 in 0.001 s") &&
                                 HasSubstring("HTML page; retry 3 of 5 in 0.004 s"));
}

TEST_CASE_METHOD(HubFixture, "hub: an interrupted download is resumed") {
  std::deque responses{make_hub_response(), make_truncated_response(20)};
  SECTION("more often than the retry limit, while it makes progress") {
    for (size_t first_byte = 20; first_byte < 110; first_byte += 10)
      responses.push_back(make_range_response(first_byte, 10));
  }
  SECTION("from the start, if the server ignores the range") { responses.push_back({.body = kWeights}); }
  SECTION("from the start, if the server sends another range or rejects it") {
    responses.append_range(
        std::array{GENERATE(make_range_response(10), Response{"416 No"}), Response{.body = kWeights}});
  }
  SECTION("by a later process") {
    responses.push_back({"503 Unavailable"});
    serve(responses);
    CHECK_THROWS(resolve_weights());
    CHECK(read_file(cache / "blobs" / (kWeightsDigest + ".incomplete")) == kWeights.substr(0, 20));
    responses = {make_hub_response(), make_range_response(20)};
  }
  serve(responses);
  CHECK(read_file(resolve_weights()) == kWeights);
  CHECK_THAT(hub->take_requests(), HasSubstring("Range: bytes=20-"));
  CHECK(count_cached_files() == 3);  // The blob, its symlink and the ref.
}

TEST_CASE_METHOD(HubFixture, "hub: an HTML page that an earlier version cached is replaced") {
  write_file(cache / "refs/main", kCommit);
  write_file(cache / "blobs" / kWeightsDigest, kHtml);
  write_file(snapshot / "model.safetensors", kHtml);
  serve({make_hub_response()});
  CHECK(read_file(resolve_weights()) == kWeights);
}

TEST_CASE_METHOD(HubFixture, "hub: all files come from one commit, and a missing file is remembered") {
  serve({make_hub_response("{\"a\": 2}\n", kConfigDigest)});
  CHECK_THROWS_WITH(find_repository_file("org/net", "config.json", recorder), HasSubstring("checksum"));
  serve({make_hub_response(kConfig, kConfigDigest)});
  CHECK(read_file(find_repository_file("org/net", "config.json", recorder)) == kConfig);

  serve({{"503 Unavailable"}});
  CHECK_THROWS_WITH(find_optional_repository_file("org/net", "spiece.model", recorder), HasSubstring("HTTP 503"));
  serve({kEntryNotFound});
  CHECK(!find_optional_repository_file("org/net", "spiece.model", recorder));
  CHECK_THAT(hub->take_requests(), HasSubstring("/resolve/" + kCommit + "/spiece.model"));
  CHECK(fs::exists(cache / ".no_exist" / kCommit / "spiece.model"));

  set("HF_HUB_OFFLINE", "1");
  for (const std::string& repository : {std::string("org/net"), snapshot.string()}) {
    CHECK(find_optional_repository_file(repository, "config.json", recorder) == snapshot / "config.json");
    CHECK(!find_optional_repository_file(repository, "spiece.model", recorder));
    CHECK_THROWS_WITH(find_repository_file(repository, "spiece.model", recorder), HasSubstring("has no spiece.model"));
  }
}

TEST_CASE_METHOD(HubFixture, "hub: a repository without model.safetensors gives its pytorch_model.bin") {
  serve({kEntryNotFound, make_hub_response(test::kLegacyPreamble, "abc")});
  CHECK(resolve_weights() == snapshot / "pytorch_model.bin");
  CHECK(resolve_weights(snapshot) == snapshot / "pytorch_model.bin");
}

TEST_CASE_METHOD(HubFixture, "hub: a mirror's missing or unsafe headers are not used as file names") {
  serve({{.headers = GENERATE("", "X-Repo-Commit: ../../up\r\nETag: \"../../up\"\r\n"), .body = kWeights}});
  CHECK(resolve_weights() == cache / "snapshots/main/model.safetensors");
  CHECK(count_cached_files() == 2);
  hub->take_requests();
  CHECK(read_file(resolve_weights()) == kWeights);
  CHECK(hub->take_requests().empty());
}

}  // namespace
}  // namespace impasto
