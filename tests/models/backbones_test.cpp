#include <algorithm>

#include "autograd/ops.h"
#include "models/backbones/vgg.h"
#include "models/detection/faster_rcnn.h"
#include "models/registry.h"
#include "tests/support/catch.h"

namespace impasto::test {

TEST_CASE("Each registered architecture is inferred from its own keys, also within a detector") {
  for (const BackboneInfo& info : get_backbone_infos()) {
    const std::string architecture(info.architecture);
    Module parent;
    add_backbone(parent, "", architecture);
    for (const std::string prefix : {"", "backbone.body."}) {
      TensorMap weights;
      for (const Module::ParameterInfo& parameter : parent.parameter_infos()) weights[prefix + parameter.name] = {};
      CHECK(infer_architecture(weights) == architecture);
    }
  }
  CHECK_THROWS_WITH(infer_architecture({}), HasSubstring("match no known architecture"));
  CHECK_THROWS_WITH(get_backbone_info("resnet19"), HasSubstring("resnet19; expected one of alexnet, alexnet-caffe"));
}

TEST_CASE("Parameter roles select the batch norms, the stages and the upper layers") {
  const auto count_parameters = [](const char* architecture, const std::function<bool(const ParameterRole&)>& filter) {
    Module parent;
    return add_backbone(parent, "", architecture).select_parameters(filter).size();
  };
  // A convolution with its batch norm has 3 parameters. ResNet-18 has 20, of which 1 is the stem and 5 the last stage.
  CHECK(count_parameters("resnet18", &ParameterRole::is_batch_norm) == 40);
  CHECK(count_parameters("resnet18", [](const ParameterRole& role) { return role.stage == 0; }) == 3);
  CHECK(count_parameters("resnet18", &ParameterRole::is_upper_layer) == 15);
  CHECK(count_parameters("alexnet", &ParameterRole::is_upper_layer) == 4);
  CHECK(count_parameters("alexnet-caffe", &ParameterRole::is_upper_layer) == 4);
}

TEST_CASE("AlexNet in training mode requires an RNG state for its dropout") {
  Module parent;
  Backbone& backbone = add_backbone(parent, "", "alexnet");
  backbone.train();
  CHECK_THROWS_WITH(backbone.forward_features(zeros({1, 64, 64, 3}), {}), HasSubstring("needs an rng_state"));
}

TEST_CASE("A feature pyramid follows its backbone's stages, and rejects a backbone without any") {
  FeaturePyramid pyramid(GENERATE("resnet18", "vgg16"), 8);
  pyramid.initialize(0, Device::cpu);
  const Tensor images = zeros({1, 64, 64, 3});
  const std::vector<StageInfo> stages = pyramid.body.get_stage_infos();
  const std::vector<Variable> feature_maps = pyramid.body.forward_stages(images), levels = pyramid(images);
  REQUIRE(levels.size() == stages.size() + 1);
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    const int size = 64 / stages[stage].stride;
    CHECK(feature_maps[stage].shape() == Shape{1, size, size, stages[stage].channels});
    CHECK(levels[stage].shape() == Shape{1, size, size, 8});
  }
  CHECK_THROWS_WITH(FeaturePyramid("alexnet", 8), HasSubstring("alexnet can only classify"));
}

TEST_CASE("A VGG's stages begin after its max pools") {
  const Vgg vgg("vgg16");
  for (const auto& [index, stage] : std::map<int, int>{{2, 0}, {5, 1}, {7, 1}, {10, 2}, {21, 3}, {24, 4}, {28, 4}})
    CHECK(vgg.get_parameter_role(fmt::format("features.{}.weight", index)).stage == stage);
}

TEST_CASE("A detector never trains its batch norms") {
  FasterRcnn detector({.architecture = "resnet18"});
  detector.train();
  CHECK(detector.backbone.body.is_training());
  CHECK(std::ranges::none_of(detector.modules(), [](Module* module) {
    return dynamic_cast<BatchNorm*>(module) != nullptr && module->is_training();
  }));
  const size_t head_parameter_count = detector.get_trainable_parameters(0).size();
  CHECK(detector.get_trainable_parameters(1).size() == head_parameter_count + 5);
  CHECK(detector.get_trainable_parameters(5).size() == head_parameter_count + 20);
}

}  // namespace impasto::test
