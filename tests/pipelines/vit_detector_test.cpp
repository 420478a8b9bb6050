#include <algorithm>
#include <set>

#include "base/directory_walk.h"
#include "models/detection/vit_detector.h"
#include "pipelines/adapt.h"
#include "pipelines/evaluation/detector_evaluation.h"
#include "pipelines/inference/built_in_detector.h"
#include "pipelines/training/samplers/detection_sampler.h"
#include "tests/pipelines/replay.h"
#include "tests/support/art.h"
#include "tests/support/blocks.h"
#include "tests/support/catch.h"
#include "tests/support/environment.h"
#include "tests/support/gpu.h"
#include "tests/support/interrupter.h"
#include "tests/support/recording_observer.h"
#include "tests/support/transformers.h"

namespace impasto::test {
namespace {

struct VitFixture : StripesAndSketches {
  VitFixture() {
    write_tiny_transformer(backbone, "dinov2");
    recipe.set("backbone", backbone.string());
  }

  ModelFile train(const std::string& run_name, Observer& observer, const Runtime& runtime = Runtime::choose("cpu")) {
    Recipe copy = recipe;
    return ModelFile::read(adapt({data, copy, {scratch / run_name, true}, runtime, observer}).model);
  }
  ModelFile train(const std::string& run_name) { return train(run_name, silent); }

  void check_learning(const Runtime& runtime) {
    recipe.set("steps", 150.0);
    recipe.set("learning_rate", 0.003);
    const TrainedDetector detector(train("run", silent, runtime), Runtime());
    CHECK(compute_coco_metrics(data.photos, run_detector(detector, data.photos, silent)).ap50 > 0.9);
  }

  void check_replays(const Runtime& runtime) {
    for (const double block_count : {0, 1}) {
      recipe.set("trained_blocks", block_count);
      check_replay(
          [this](const Runtime& method_runtime) {
            std::unique_ptr<Method> method = make_method({data, recipe, run, method_runtime, silent});
            method->prepare();
            return method;
          },
          runtime);
    }
  }

  Observer silent;
  fs::path backbone = scratch / "dinov2";
  AdaptData data{write_blocks_dataset(scratch / "blocks")};
  RunFolder run{scratch / "run"};
  Recipe recipe = Recipe::parse(R"(
      size = 56
      steps = 24
      batch_size = 2
      pyramid_width = 16
      head_width = 32
      training_proposals = 16
      proposals = 16
      sampled_anchors = 32
      sampled_regions = 16)",
                                "test");
};

Tensor make_tokens(uint8_t value) { return Tensor::from_vector({1, 2, 2, 21}, std::vector<uint8_t>(84, value)); }
constexpr size_t kTokenFileSize = 84 + 16;

}  // namespace

TEST_CASE("A ViT detector learns, and its file works without the run") {
  VitFixture().check_learning(Runtime::choose("cpu"));
}

TEST_CASE("A ViT detector's replayed training equals its eager training") {
  VitFixture().check_replays(Runtime::choose("cpu"));
}

TEST_CASE("A ViT detector trains and replays on a GPU", "[.gpu]") {
  VitFixture().check_learning({get_gpu_or_skip(), DType::bf16});
  VitFixture().check_replays({get_gpu_or_skip(), DType::bf16});
}

TEST_CASE("A ViT detector's weights depend neither on the token cache nor on an interruption") {
  VitFixture fixture;
  fixture.data.art = open_pictures(fixture.art);
  fixture.recipe.set("self_training_rounds", 1.0);
  fixture.recipe.set("teacher_confidence", 0.15);
  fixture.recipe.set("cache_mb", 0.0);
  const ModelFile uncached = fixture.train("uncached");

  ScopedEnvironment environment;
  environment.set("IMPASTO_TOKEN_CACHE", (fixture.scratch / "tokens").string());
  environment.set("IMPASTO_TOKEN_CACHE_GB", "1");
  Interrupter interrupter(20);
  CHECK_THROWS_WITH(fixture.train("resumed", interrupter), HasSubstring("interrupted"));
  const std::vector<std::string> names = list_directory(fixture.scratch / "tokens");
  REQUIRE(names.size() > kPhotoCount);
  for (size_t index = 0; index < names.size(); index += 2) {
    std::string bytes = read_file(fixture.scratch / "tokens" / names[index]);
    bytes[7] ^= 0x40;
    write_file(fixture.scratch / "tokens" / names[index], bytes);
  }
  CHECK(are_bitwise_equal(fixture.train("resumed").tensors(), uncached.tensors()));
}

TEST_CASE("A ViT detector's file refers to a frozen backbone, and contains a trained one") {
  VitFixture fixture;
  fixture.recipe.set("steps", 2.0);
  const ModelFile frozen = fixture.train("frozen");
  fixture.recipe.set("trained_blocks", 1.0);
  const ModelFile tuned = fixture.train("tuned");
  const TensorMap original = read_weights(fixture.backbone / "model.safetensors").tensors;
  for (const auto& [key, tensor] : original) {
    CHECK(!frozen.tensors().contains("backbone.body." + key));
    if (!key.ends_with("weight")) continue;
    const bool is_unchanged = tuned.tensors().at("backbone.body." + key).to_floats() == tensor.to_floats();
    CHECK(is_unchanged == !key.starts_with("encoder.layer.1."));
  }

  const fs::path moved = fixture.scratch / "moved", photo = fixture.data.photos.samples[0].file;
  const float score = TrainedDetector(frozen, {}).detect(photo).at(0).score;
  fs::copy(fixture.backbone, moved);
  TensorMap changed = original;
  changed["layernorm.bias"] = original.at("layernorm.weight");
  write_safetensors(fixture.backbone / "model.safetensors", {changed});
  CHECK_THROWS_WITH(TrainedDetector(frozen, {}), HasSubstring("other weights"));
  CHECK(TrainedDetector(frozen, {}, 0.05F, nullptr, moved).detect(read_image(photo)).at(0).score == score);
  CHECK(!TrainedDetector(tuned, {}).detect(photo).empty());
}

TEST_CASE("A ViT detector starts from another's heads, with the rows of the classes that they share") {
  VitFixture fixture;
  fixture.recipe.set("steps", 4.0);
  const TensorMap source = fixture.train("source").tensors();
  fixture.recipe.set("backbone", (fixture.scratch / "source").string());
  fixture.recipe.set("learning_rate", 0.0);
  fixture.data.photos.classes = {"Blue", "green"};
  const TensorMap result = fixture.train("result").tensors();
  for (const auto& [key, tensor] : source) {
    if (!key.contains("cls_score") && !key.contains("token_classifier")) {
      CHECK(result.at(key).to_floats() == tensor.to_floats());
      continue;
    }
    CHECK(result.at(key).slice(0, 1).to_floats() == tensor.slice(0, 1).to_floats());
    CHECK(result.at(key).slice(1, 1).to_floats() == tensor.slice(2, 1).to_floats());
    CHECK(result.at(key).slice(2, 1).to_floats() != tensor.slice(1, 1).to_floats());
  }
}

TEST_CASE("The built-in detector has heads for COCO's classes on DINOv2-small, and fits no other backbone") {
  const ModelFile file = read_built_in_detector();
  CHECK(BackboneReference::read(file).name == "facebook/dinov2-small");
  CHECK(file.get_names("classes").size() == 80);
  const std::unique_ptr<Detector> network = load_detector_network(file, Device::cpu);
  const Tensor scores =
      network->detect(zeros({1, 4, 4, 3 * 384}), Tensor::from_vector<float>({1, 2}, {56, 56}), 0).scores;
  CHECK(scores.to_floats().front() > 0);

  VitFixture fixture;
  fixture.recipe.set("initial_heads", "built-in");
  CHECK_THROWS_WITH(fixture.train("run"), HasSubstring("needs the backbone facebook/dinov2-small"));
}

TEST_CASE("A batch's token maps are mirrored together with their boxes") {
  VitFixture fixture;
  const FrozenBackbone backbone(Pretrained(fixture.backbone, fixture.silent), Runtime());
  const auto make_batch = [&](float flip_probability) {
    const DetectionSampler::Options options{.resize_policy{56, 56, 0, 28},
                                            .batch_size = 1,
                                            .steps_per_epoch = 1,
                                            .flip_probability = flip_probability,
                                            .token_source = &backbone};
    return DetectionSampler("blocks", {fixture.data.photos.samples[0]}, options, kImageNetPreprocessing, fixture.silent)
        .make_batch(0);
  };
  const TensorMap plain = make_batch(0), mirrored = make_batch(1);
  CHECK(mirrored.at("boxes").to_floats()[0] == 56 - plain.at("boxes").to_floats()[2]);
  for (int x = 0; x < 8; ++x)
    CHECK(narrow(mirrored.at("tokens"), 2, x, 1).value().to_floats() ==
          narrow(plain.at("tokens"), 2, 7 - x, 1).value().to_floats());

  const Image image = read_image(fixture.data.photos.samples[0].file, [](Size /*original*/) { return Size{56, 56}; });
  const Variable exact = backbone.encode(Tensor::from_vector({1, 56, 56, 3}, image.rgb));
  CHECK(std::ranges::max(abs(exact - plain.at("tokens")).value().to_floats()) <= 1.001F / 32);
}

TEST_CASE("A ViT refuses boxes that are mostly too small for it") {
  VitFixture fixture;
  for (Sample& sample : fixture.data.photos.samples) sample.annotations[0].box = {0, 0, 6, 6};
  CHECK_THROWS_WITH(fixture.train("run"), HasSubstring("8 of the 8 boxes") && HasSubstring("raise size"));
}

TEST_CASE("A ViT's input has one of seven shapes of about one area") {
  const ResizePolicy policy{336, 336, 0, 56};
  CHECK(policy.get_resized_size({480, 640}) == Size{280, 392});
  std::set<std::pair<int, int>> shapes;
  for (int width = 1; width < 1000; ++width) {
    const Size resized = policy.get_resized_size({width, 100});
    REQUIRE(policy.get_padded_size(resized) == resized);
    REQUIRE((resized.width % 56 == 0 && resized.height % 56 == 0));
    REQUIRE(std::abs(resized.width * resized.height / (336.0 * 336) - 1) < 0.05);
    shapes.emplace(resized.width, resized.height);
  }
  CHECK(shapes.size() == 7);
}

TEST_CASE("The token cache stays within its budgets, and evicts only what this job has not used") {
  const ScratchDirectory scratch;
  RecordingObserver observer;
  const TokenCache::Settings settings{0, 3 * kTokenFileSize, scratch / "tokens"};
  const auto list_keys = [&](TokenCache& cache) {
    std::vector<int> keys;
    for (int key = 0; key < 8; ++key) {
      if (const Tensor tokens = cache.find(key, make_tokens(0).shape())) keys.push_back(tokens.to_vector<uint8_t>()[5]);
    }
    return keys;
  };
  TokenCache first(settings, observer);
  for (int key = 0; key < 4; ++key) first.insert(key, make_tokens(key));
  CHECK(list_keys(first) == std::vector{0, 1, 2});

  write_file(settings.directory / "notes.txt", "not the cache's");
  TokenCache second(settings, observer);
  REQUIRE(second.find(0, make_tokens(0).shape()));
  for (int key = 4; key < 8; ++key) second.insert(key, make_tokens(key));
  CHECK(list_keys(second) == std::vector{0, 4, 5});
  CHECK(list_directory(settings.directory).size() == 4);

  CHECK_THAT(observer.notes, HasSubstring("budget is full"));

  observer.notes.clear();
  TokenCache unwritable({2 * 84, 1000, settings.directory / "notes.txt"}, observer);
  for (int key = 0; key < 4; ++key) unwritable.insert(key, make_tokens(key));
  CHECK(list_keys(unwritable) == std::vector{0, 1});
  CHECK(std::ranges::count(observer.notes, '\n') == 1);
}

}  // namespace impasto::test
