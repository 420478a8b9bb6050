#include "distributed/process_group.h"
#include "pipelines/adapt.h"
#include "pipelines/methods/classification/baselines/generator.h"
#include "pipelines/train_stylizer.h"
#include "tests/distributed/parity.h"
#include "tests/support/art.h"
#include "tests/support/blocks.h"
#include "tests/support/catch.h"
#include "tests/support/gpu.h"
#include "tests/support/johnson_nets.h"
#include "tests/support/transformers.h"

namespace impasto::test {
namespace {

using Overrides = std::map<std::string, Recipe::Value>;

Recipe apply_overrides(Recipe recipe, const Overrides& overrides) {
  for (const auto& [key, value] : overrides) recipe.set(key, value);
  return recipe;
}

/// Every batch size here shards unevenly across both two and three ranks.
struct ParityFixture : StripesAndSketches {
  void check_adaptation(const Recipe& base_recipe, Device device, int step_count) {
    Recipe recipe;
    check_against_one_process(
        [&](const Runtime& runtime) {
          recipe = apply_overrides(base_recipe, {{"weight_decay", 0.0}});
          std::unique_ptr<Method> method = make_method({data, recipe, run, runtime, null_observer});
          method->prepare();
          return method;
        },
        device, step_count);
  }

  void check_classifier(const std::string& method, int step_count, const Overrides& overrides = {},
                        Device device = Device::cpu) {
    INFO(method);
    const Overrides small_overrides{{"method", method},   {"backbone", "random:resnet18"}, {"size", 32.0},
                                    {"batch_size", 11.0}, {"learning_rate", 1e-4},         {"warmup_steps", 0.0},
                                    {"epochs", 10.0},     {"head_rate_factor", 10.0},      {"hue_jitter", 0.4}};
    check_adaptation(apply_overrides(apply_overrides({}, small_overrides), overrides), device, step_count);
  }

  void check_detector(Device device) {
    data.photos = write_blocks_dataset(scratch / "blocks");
    // Fewer proposals than sampled RoIs, so that the sample count differs between images.
    const Overrides overrides{{"batch_size", 5.0},          {"epochs", 10.0},
                              {"trained_stages", 1.0},      {"size", 32.0},
                              {"training_proposals", 24.0}, {"learning_rate", 1e-4}};
    check_adaptation(apply_overrides(make_small_detector_recipe(), overrides), device, 20);
  }

  Observer null_observer;
  AdaptData data{open_dataset(photos, {}, null_observer), open_pictures(art)};
  RunFolder run{scratch / "run"};
};

}  // namespace

TEST_CASE("A classifier trains as in one process") {
  ParityFixture().check_classifier("style", 20, {{"style_size", 32.0}});
}

TEST_CASE("Every other method's gradients match a single process", "[survey]") {
  ParityFixture fixture;
  for (const char* method : {"photo-only", "castrejon", "edges", "dann", "rtn"}) fixture.check_classifier(method, 1);
  fixture.check_classifier("gfk", 1, {{"dimension", 2.0}});
  write_johnson_nets(fixture.scratch / "nets", 3);
  fixture.check_classifier("style", 1, {{"stylizer", (fixture.scratch / "nets").string()}});
  const std::map<std::string, GeneratorFactory*> generators{{"drcn", make_drcn_generator},
                                                            {"pixelda", make_pixelda_generator}};
  for (const auto& [method, make_generator] : generators) {
    check_against_one_process(
        [&](const Runtime& runtime) {
          Recipe recipe = apply_overrides({}, {{"generator_width", 8.0}, {"generator_batch_size", 5.0}});
          recipe.set_schema(get_method_definition(method, Dataset::Labels::classes).schema);
          return make_generator({fixture.data, recipe, fixture.run, runtime, fixture.null_observer}, 12);
        },
        Device::cpu, 1);
  }
}

TEST_CASE("A detector trains as in one process") { ParityFixture().check_detector(Device::cpu); }

TEST_CASE("A ViT detector trains as in one process") {
  ParityFixture fixture;
  fixture.data.photos = write_blocks_dataset(fixture.scratch / "blocks");
  write_tiny_transformer(fixture.scratch / "dinov2", "dinov2");
  const Overrides overrides{{"backbone", (fixture.scratch / "dinov2").string()},
                            {"size", 56.0},
                            {"batch_size", 5.0},
                            {"pyramid_width", 16.0},
                            {"head_width", 16.0},
                            {"training_proposals", 24.0},
                            {"optimizer", "sgd"},
                            {"learning_rate", 1e-4},
                            {"warmup_steps", 0.0}};
  fixture.check_adaptation(apply_overrides({}, overrides), Device::cpu, 4);
}

TEST_CASE("A classifier and a detector train on GPUs as on one", "[.gpu]") {
  get_gpu_or_skip();
  const Device device = Runtime::choose("cuda").device;
  ParityFixture().check_classifier("style", 20, {{"style_size", 32.0}}, device);
  ParityFixture().check_detector(device);
}

TEST_CASE("Stylizer gradients match a single process", "[survey]") {
  ParityFixture fixture;
  const Overrides common_overrides{{"loss_network", "random:vgg16"},
                                   {"batch_size", 5.0},
                                   {"crop", 16.0},
                                   {"optimizer", "sgd"},
                                   {"learning_rate", 1e-3}};
  const auto make_adain = [&](const Runtime& runtime) {
    Recipe recipe =
        apply_overrides(apply_overrides({}, common_overrides), {{"photo_size", 24.0}, {"style_size", 16.0}});
    return make_method({fixture.data.photos, *fixture.data.art, recipe, runtime, fixture.null_observer},
                       define_adain());
  };
  const auto make_johnson = [&](const Runtime& runtime) {
    Recipe recipe = apply_overrides(apply_overrides({}, common_overrides), {{"width", 8.0}});
    return make_method(
        {fixture.data.photos, open_pictures(fixture.art / "0.png"), recipe, runtime, fixture.null_observer},
        define_johnson());
  };
  check_against_one_process(make_adain, Device::cpu, 1);
  check_against_one_process(make_johnson, Device::cpu, 1);
}

}  // namespace impasto::test
