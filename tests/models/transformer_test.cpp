#include <algorithm>

#include "autograd/ops.h"
#include "models/transformer/vision_transformer.h"
#include "tests/support/catch.h"
#include "tests/support/transformers.h"

namespace impasto::test {
namespace {

VisionTransformerConfig parse_config(const std::string& text) {
  return VisionTransformerConfig::parse(JsonConfig(text, "config.json"));
}

float compute_max_difference(const Variable& a, const Variable& b) {
  return std::ranges::max(abs(a - b).value().to_floats());
}

}  // namespace

TEST_CASE("The default transformers have the published parameter counts", "[transformer]") {
  const auto count_elements = [](const Module& module) {
    int64_t count = 0;
    for (const Module::ParameterInfo& info : module.parameter_infos()) count += info.shape.element_count();
    return count;
  };
  Module siglip, dinov2;
  add_backbone(siglip, "", "siglip");
  siglip.add<TextTransformer>("text_model", TextTransformerConfig::parse(JsonConfig(R"({"model_type": "siglip"})")));
  CHECK(count_elements(siglip) == 203'155'970 - 2);                               // Without the logit scale and bias.
  CHECK(count_elements(add_backbone(dinov2, "", "dinov2")) == 22'056'576 - 384);  // Without the mask token.
}

TEST_CASE("An unsupported transformer configuration names its key", "[transformer]") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>(
      {{R"({"model_type": "clip"})", "config.json: model_type is \"clip\", expected siglip"},
       {R"({"model_type": "dinov2", "hidden_act": "quick_gelu"})", "hidden_act is \"quick_gelu\""},
       {R"({"model_type": "dinov2", "num_attention_heads": 7})", "num_attention_heads is 7"},
       {R"({"model_type": "dinov2", "qkv_bias": false})", "qkv_bias is false"},
       {R"({"model_type": "dinov2", "patch_size": 0})", "patch_size is 0"},
       {R"({"model_type": "siglip", "vision_config": {"hidden_size": "768"}})", "in vision_config: hidden_size"},
       {"<html>", "config.json is not valid JSON"},
       {std::string(1000, '['), "levels of nesting"}}));
  CHECK_THROWS_WITH(parse_config(text), HasSubstring(expected));
}

TEST_CASE("MultiHeadAttention stores separate projections, and matches attention from general ops", "[transformer]") {
  MultiHeadAttention attention(16, 2);
  TensorMap weights;
  for (const std::string name : {"q_proj", "k_proj", "v_proj", "out_proj"}) {
    weights[name + ".weight"] = (0.3F * randn({16, 16}, weights.size())).value();
    weights[name + ".bias"] = randn({16}, 100 + weights.size());
  }
  attention.load(weights, Device::cpu);
  const TensorMap state = attention.state_dict();
  REQUIRE(state.size() == weights.size());
  for (const auto& [key, tensor] : weights) CHECK(state.at(key).to_floats() == tensor.to_floats());

  const Tensor x = randn({3, 5, 16}, 9);
  const auto project = [&](const std::string& name, const Variable& input) {
    return linear(input, weights.at(name + ".weight"), weights.at(name + ".bias"));
  };
  const auto split_heads = [&](const char* name) { return transpose(reshape(project(name, x), {3, 5, 2, 8}), 1, 2); };
  const Variable scores = matmul(split_heads("q_proj"), split_heads("k_proj"), {.transpose_b = true}) / std::sqrt(8.0F);
  const Variable heads = transpose(matmul(softmax(scores), split_heads("v_proj")), 1, 2);
  CHECK(compute_max_difference(attention(x), project("out_proj", reshape(heads, x.shape()))) < 1e-4);

  weights.erase("k_proj.bias");
  CHECK_THROWS_WITH(attention.load(weights, Device::cpu), HasSubstring("k_proj.bias is missing"));
}

TEST_CASE("GridInterpolator matches PyTorch's bicubic interpolation", "[transformer]") {
  // F.interpolate(torch.tensor([[[[0.0, 1.0], [0.0, 1.0]]]]), (1, 4), mode="bicubic")
  const Tensor expected = Tensor::from_vector<float>({4, 1}, {-0.10546875F, 0.2265625F, 0.7734375F, 1.10546875F});
  const GridInterpolator interpolator(2);
  CHECK(compute_max_difference(interpolator(Tensor::from_vector<float>({4, 1}, {0, 1, 0, 1}), 1, 4), expected) < 1e-6);
  CHECK(compute_max_difference(interpolator(Tensor::from_vector<float>({4, 1}, {0, 0, 1, 1}), 4, 1), expected) < 1e-6);
}

TEST_CASE("A vision transformer embeds each image of any size independently of its batch", "[transformer]") {
  VisionTransformer network(parse_config(GENERATE(kTinySiglipConfig, kTinyDinov2Config)));
  network.initialize(0, Device::cpu);
  const int patch_size = network.config.patch_size;
  Random random(0, RngStreamId("sizes"));
  for (int trial = 0; trial < 4; ++trial) {
    const int height = patch_size + random.uniform_int(40), width = patch_size + random.uniform_int(40);
    CAPTURE(height, width);
    const Tensor images = randn({3, height, width, 3}, trial);
    CHECK(network.forward_features(images, {}).shape() == Shape{3, height / patch_size, width / patch_size, 16});
    CHECK(compute_max_difference(narrow(network.embed(images, {}), 0, 2, 1),
                                 network.embed(images.slice(2, 1).clone(), {})) < 1e-4);
  }
  CHECK_THROWS_WITH(network.embed(zeros({1, 6, 32, 3}), {}), HasSubstring("expected images of at least"));
}

TEST_CASE("A vision transformer's gradients match finite differences", "[transformer]") {
  VisionTransformer network(parse_config(GENERATE(kTinySiglipConfig, kTinyDinov2Config)));
  network.initialize(0, Device::cpu);
  network.set_requires_grad();
  const Tensor images = randn({2, 24, 16, 3}, 1), cotangent = randn({2, 16}, 2);
  const auto compute_loss = [&] { return sum(network.embed(images, {}) * cotangent); };
  compute_loss().backward();
  const NoGradScope no_grad;
  for (const Module::ParameterInfo& info : network.parameter_infos()) {
    CAPTURE(info.name);
    const Variable& parameter = *info.variable;
    const Tensor original = parameter.value().clone();
    const Variable step = 2e-4F * randn(info.shape, 3);
    const auto compute_loss_at = [&](const Variable& value) {
      parameter.value().copy_from(value.value());
      return compute_loss().item();
    };
    const float difference = compute_loss_at(original + step) - compute_loss_at(original - step);
    parameter.value().copy_from(original);
    CHECK(difference / 2 == Approx(sum(step * parameter.grad()).item()).epsilon(0.02).margin(5e-6));
  }
}

TEST_CASE("A transformer's upper layers are its last blocks", "[transformer]") {
  Module parent;
  Backbone& backbone = add_backbone(parent, "", "siglip");
  const auto is_upper = [&](const std::string& name) {
    return backbone.get_parameter_role("vision_model." + name).is_upper_layer;
  };
  CHECK(!is_upper("embeddings.patch_embedding.weight"));
  CHECK(!is_upper("encoder.layers.8.mlp.fc1.weight"));
  CHECK(is_upper("encoder.layers.10.layer_norm1.weight"));
  CHECK(is_upper("head.probe"));
}

}  // namespace impasto::test
