#include "tests/support/embedding_cache.h"

#include <atomic>
#include <thread>

#include "base/random.h"
#include "pipelines/inference/cached_inference.h"
#include "pipelines/inference/embedders.h"
#include "tests/support/catch.h"
#include "tests/support/images.h"
#include "tests/support/recording_observer.h"
#include "tests/support/scratch.h"
#include "tests/support/transformers.h"

namespace impasto::test {
namespace {

using Embeddings = std::map<size_t, std::vector<float>>;

std::string make_value(uint64_t input) { return fmt::format("{:x>3000}", input); }

EmbeddingCallback collect_into(Embeddings& embeddings) {
  return [&](size_t index, const std::vector<float>& embedding) { embeddings[index] = embedding; };
}

/// Waits until the status of the files that were just written can show a further change.
void wait_for_timestamps() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

struct CacheFixture {
  void insert_range(uint64_t first, uint64_t end) {
    std::vector<EmbeddingCache::Entry> entries;
    for (uint64_t input = first; input < end; ++input) entries.push_back({{1, input}, make_value(input)});
    cache.insert(entries, observer);
  }

  /// Requires that every hit has the value that was inserted.
  int count_hits(uint64_t first, uint64_t end) {
    std::vector<EmbeddingCache::Key> keys;
    for (uint64_t input = first; input < end; ++input) keys.push_back({1, input});
    int hit_count = 0;
    for (const std::string& value : cache.find(keys, observer)) {
      REQUIRE((value.empty() || value == make_value(first)));
      hit_count += static_cast<int>(!value.empty());
      ++first;
    }
    return hit_count;
  }

  /// Embeds `inputs` with the identity function.
  CachedInference make_inference(std::vector<float>& inputs) {
    return {.cache = cache,
            .batch_size = 3,
            .compute_input_checksum = [&](size_t index) { return static_cast<uint64_t>(inputs[index]); },
            .read_input =
                [&](size_t index) {
                  ++read_count;
                  require<UnreadableFile>(inputs[index] != 13, "item {}", index);
                  return Tensor::from_vector<float>({1, 1}, {inputs[index]});
                },
            .forward = std::identity()};
  }

  static constexpr int64_t kMaxByteCount = 500'000;
  ScratchDirectory scratch;
  fs::path file = scratch / "cache/embeddings-1.sqlite";
  EmbeddingCache cache{{scratch / "cache", kMaxByteCount, 0}};
  RecordingObserver observer;
  std::atomic<int> read_count = 0;
};

TEST_CASE_METHOD(CacheFixture, "The embedding cache evicts the least recently used entries", "[embedding cache]") {
  insert_range(0, 100);
  CHECK(count_hits(0, 10) == 10);
  CHECK(cache.find(std::array{EmbeddingCache::Key{2, 0}}, observer).front().empty());
  insert_range(100, 170);
  CHECK(fs::file_size(file) <= kMaxByteCount);
  CHECK(count_hits(0, 10) == 10);
  CHECK(count_hits(10, 30) == 0);
  CHECK(count_hits(100, 170) == 70);
  CHECK(observer.notes.empty());
  CHECK(fs::status(file.parent_path()).permissions() == fs::perms::owner_all);
}

TEST_CASE_METHOD(CacheFixture, "A corrupt embedding cache returns no wrong value, and recovers", "[embedding cache]") {
  insert_range(0, 20);
  const std::string original = read_file(file);
  for (uint32_t seed = 0; seed < 12; ++seed) {
    INFO(seed);
    Random random(seed, RngStreamId("corruption"));
    std::string bytes = original;
    if (seed % 3 == 0) {
      bytes.resize(random.uniform_int(static_cast<int>(bytes.size())));
    } else {
      for (int count = 0; count < 40; ++count) bytes[random.uniform_int(static_cast<int>(bytes.size()))] ^= 0x55;
    }
    write_file(file, seed == 1 ? "not a database, and long enough to have a header" : bytes);
    CHECK(count_hits(0, 20) < 20);
    insert_range(0, 20);  // This one may find the corruption, and discard the file.
    insert_range(0, 20);
    CHECK(count_hits(0, 20) == 20);
  }
}

TEST_CASE_METHOD(CacheFixture, "An unusable embedding cache is reported once", "[embedding cache]") {
  write_file(scratch / "cache", "a file");
  insert_range(0, 2);
  CHECK(count_hits(0, 2) == 0);
  CHECK_THAT(observer.notes, HasSubstring("cannot update the embedding cache"));
  CHECK(std::ranges::count(observer.notes, '\n') == 1);

  ScopedEnvironment environment;
  environment.set("IMPASTO_EMBEDDING_CACHE_GB", "lots");
  CHECK_THROWS_WITH(EmbeddingCache(), HasSubstring("IMPASTO_EMBEDDING_CACHE_GB is 'lots'"));
}

TEST_CASE_METHOD(CacheFixture, "Concurrent writers to a new embedding cache lose nothing", "[embedding cache]") {
  {
    std::vector<std::jthread> threads;
    for (uint64_t first = 0; first < 40; first += 10) {
      threads.emplace_back([this, first] {
        insert_range(first, first + 5);
        insert_range(first + 5, first + 10);
      });
    }
  }
  CHECK(count_hits(0, 40) == 40);
}

TEST_CASE_METHOD(CacheFixture, "Cached inference computes only the misses, and keeps the order", "[embedding cache]") {
  std::vector<float> inputs{2, 4, 6};
  const EmbeddingCallback ignore_result = [](size_t, const std::vector<float>&) {};
  make_inference(inputs).run(inputs.size(), ignore_result, observer);
  inputs = {1, 2, 13, 4, 5, 6, 7, 8};
  read_count = 0;
  const auto log_result = [&](size_t index, const std::vector<float>& row) {
    observer.skips += fmt::format("{}={} ", index, row.at(0));
  };
  make_inference(inputs).run(inputs.size(), log_result, observer);
  CHECK(observer.skips == "0=1 1=2 item 2\n3=4 4=5 5=6 6=7 7=8 ");
  CHECK(read_count == 5);
  CHECK(observer.done == 8);

  SECTION("an input that changes before it is read is not stored under its old checksum") {
    inputs = {20};
    CachedInference inference = make_inference(inputs);
    inference.read_input = [&](size_t) { return Tensor::from_vector<float>({1, 1}, {inputs[0] = 21}); };
    inference.run(1, ignore_result, observer);
    inputs = {20};
    make_inference(inputs).run(1, log_result, observer);
    CHECK(observer.skips.ends_with("0=20 "));
  }
}

TEST_CASE_METHOD(CacheFixture, "Embedders key the cache by contents, weights and preprocessing", "[embedding cache]") {
  const ScopedEmbeddingCache environment(scratch / "cache");
  const fs::path model = scratch / "model", weights_file = model / "model.safetensors";
  write_tiny_transformer(model, "siglip");
  const std::vector<Image> images{make_gradient_image()};
  const std::vector<std::string> texts{"a horse"};
  write_image(scratch / "a.png", images[0]);
  const auto embed_file = [&](const ImageEmbedder& embedder, const char* name) {
    Embeddings embeddings;
    embedder.embed_files(std::vector{Sample{scratch / name}}, collect_into(embeddings), observer);
    return embeddings.at(0);
  };
  const auto embed_derived = [&](const ImageEmbedder& embedder) {
    Embeddings embeddings;
    embedder.embed_derived(texts, [&](size_t) { return images.at(read_count++); }, collect_into(embeddings), observer);
    return embeddings.at(0);
  };
  wait_for_timestamps();
  const ImageEmbedder embedder(model, {}, observer);
  const std::vector<float> expected = embedder.embed_images(images).to_floats();
  const std::vector<float> expected_text = TextEmbedder(model, {}, observer).embed(texts).to_floats();
  CHECK(embed_file(embedder, "a.png") == expected);
  CHECK(embed_derived(embedder) == expected);

  SECTION("a hit does not read the weights") {
    fs::copy(model, scratch / "copy");
    const ImageEmbedder image_embedder(scratch / "copy", {}, observer);
    const TextEmbedder text_embedder(scratch / "copy", {}, observer);
    fs::remove_all(scratch / "copy");
    fs::rename(scratch / "a.png", scratch / "b.png");
    CHECK(image_embedder.weights_checksum() == embedder.weights_checksum());
    CHECK(embed_file(image_embedder, "b.png") == expected);
    CHECK(embed_derived(image_embedder) == expected);
    CHECK(text_embedder.embed(std::vector<std::string>{"A horse!"}).to_floats() == expected_text);
    CHECK_THROWS_WITH(text_embedder.embed(std::vector<std::string>{"a boat"}), HasSubstring("cannot read"));
  }
  SECTION("other weights with the same size and modification time") {
    const ImageEmbedder outdated_embedder(model, {}, observer);
    const auto modification_time = fs::last_write_time(weights_file);
    Weights weights = read_weights(weights_file);
    for (const char* key : {"vision_model.head.mlp.fc2.bias", "text_model.head.bias"})
      weights.tensors.at(key).data<float>()[0] += 1;
    write_safetensors(weights_file, weights);
    fs::last_write_time(weights_file, modification_time);
    wait_for_timestamps();
    CHECK(embed_file(ImageEmbedder(model, {}, observer), "a.png")[0] == Approx(expected[0] + 1).margin(1e-4));
    CHECK(TextEmbedder(model, {}, observer).embed(texts).to_floats()[0] == Approx(expected_text[0] + 1).margin(1e-4));
    CHECK_THROWS_WITH(outdated_embedder.embed_images(images), HasSubstring("was modified while the job was running"));
  }
  SECTION("other preprocessing") {
    write_file(model / "preprocessor_config.json", R"({"size": {"height": 32, "width": 32}, "image_mean": 0.1})");
    CHECK(embed_file(ImageEmbedder(model, {}, observer), "a.png") != expected);
  }
}

}  // namespace
}  // namespace impasto::test
