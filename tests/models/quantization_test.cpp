// The integer kernels against float64 references, and quantized transformers against float32 ones.
#include <numbers>
#include <ranges>

#include "autograd/ops.h"
#include "base/parallel.h"
#include "base/random.h"
#include "kernels/quantized/quantized_attention.h"
#include "kernels/quantized/quantized_linear.h"
#include "models/transformer/encoder.h"
#include "nn/serialization/mapped_weights.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace impasto::test {
namespace {

using kernels::quantize_tokens, kernels::quantize_weights, kernels::quantized_linear;
using Doubles = std::vector<double>;

Doubles to_doubles(const Tensor& x) { return x.to_floats() | std::ranges::to<Doubles>(); }

double compute_relative_error(const Tensor& actual, const Doubles& expected) {
  REQUIRE(actual.element_count() == std::ssize(expected));
  double error = 0, norm = 0;
  for (const auto [a, b] : std::views::zip(to_doubles(actual), expected)) {
    error += (a - b) * (a - b);
    norm += b * b;
  }
  return std::sqrt(error / norm);
}

Doubles compute_linear(const Doubles& x, const kernels::LinearParameters& layer) {
  const int out_features = layer.weight.size(0), in_features = layer.weight.size(1);
  const float *weight = layer.weight.data<float>(), *bias = layer.bias.data<float>();
  const auto get = [](const Tensor& vector, int i, double identity) {
    return vector ? vector.data<float>()[i] : identity;
  };
  Doubles y, input(in_features);
  for (const auto token : std::views::chunk(x, in_features)) {
    for (int c = 0; c < in_features; ++c)
      input[c] = token[c] * get(layer.input_gain, c, 1) + get(layer.input_bias, c, 0);
    for (int row = 0; row < out_features; ++row) {
      const double sum = std::inner_product(input.begin(), input.end(), weight + row * in_features, double{bias[row]});
      y.push_back(sum * get(layer.output_gain, row, 1));
    }
  }
  return y;
}

Doubles normalize_tokens(Doubles x, int width, double epsilon) {
  for (const auto token : std::views::chunk(x, width)) {
    const double mean = std::accumulate(token.begin(), token.end(), 0.0) / width;
    for (double& value : token) value -= mean;
    const double variance = std::inner_product(token.begin(), token.end(), token.begin(), 0.0) / width;
    for (double& value : token) value /= std::sqrt(variance + epsilon);
  }
  return x;
}

double apply_activation(Activation activation, double x) {
  if (activation == Activation::gelu) return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  if (activation == Activation::gelu_tanh)
    return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  return activation == Activation::relu ? std::max(x, 0.0) : x;
}

Doubles compute_attention(const Tensor& qkv, int head_count) {
  const int token_count = qkv.size(1), width = qkv.size(2) / 3, head_size = width / head_count;
  const Doubles x = to_doubles(qkv);
  Doubles y(x.size() / 3), scores(token_count);
  for (int token = 0; token < qkv.size(0) * token_count; ++token) {
    for (int first = 0; first < width; first += head_size) {
      const double* query = &x[token * 3 * width + first];
      const double* keys = &x[(token - token % token_count) * 3 * width + width + first];
      for (int key = 0; key < token_count; ++key)
        scores[key] = std::inner_product(query, query + head_size, keys + key * 3 * width, 0.0) / std::sqrt(head_size);
      const double max = std::ranges::max(scores);
      double sum = 0;
      for (double& score : scores) sum += score = std::exp(score - max);
      for (int key = 0; key < token_count; ++key) {
        for (int c = 0; c < head_size; ++c)
          y[token * width + first + c] += scores[key] / sum * keys[key * 3 * width + width + c];
      }
    }
  }
  return y;
}

Tensor make_noise(const Shape& shape, uint32_t seed, float stddev = 1, float mean = 0) {
  return (stddev * randn(shape, seed) + mean).value();
}

Tensor make_identity(int size) {
  const Tensor matrix = Tensor::zeros({size, size}, DType::f32, Device::cpu);
  for (int i = 0; i < size; ++i) matrix.data<float>()[i * size + i] = 1;
  return matrix;
}

kernels::LinearParameters make_layer(const Tensor& weight) { return {weight, make_noise({weight.size(0)}, 0, 0)}; }

Tensor run_linear(const Tensor& x, const kernels::QuantizedWeights& weights) {
  return quantized_linear(quantize_tokens(x, weights), weights);
}

/// Two blocks, in which no parameter has its neutral initial value.
TensorMap make_encoder_weights(const EncoderConfig& config) {
  TransformerEncoder encoder(config);
  encoder.initialize(1, Device::cpu);
  TensorMap weights = encoder.state_dict();
  for (uint32_t seed = 0; Tensor& tensor : std::views::values(weights))
    tensor = (tensor + make_noise(tensor.shape(), ++seed, tensor.shape().rank() == 1 ? 0.3F : 0.05F)).value();
  return weights;
}

void quantize_blocks(Module& root) {
  for (Module* module : root.modules()) {
    if (auto* block = dynamic_cast<TransformerBlock*>(module)) block->quantize();
  }
}

const EncoderConfig kSiglipConfig{TransformerFamily::siglip, 128, 2, 2, 192, Activation::gelu_tanh, 1e-6F};
const EncoderConfig kDinov2Config{TransformerFamily::dinov2, 64, 2, 2, 256, Activation::gelu, 1e-6F};

}  // namespace

TEST_CASE("A quantized linear layer matches float64 at any token count", "[quantization]") {
  if (!kernels::supports_quantization()) return;
  const int token_count = GENERATE(1, 5, 6, 16, 287, 288, 601);
  CAPTURE(token_count);
  const kernels::LinearParameters layer{make_noise({192, 128}, 1, 0.1F), make_noise({192}, 2), make_noise({128}, 3),
                                        make_noise({128}, 4), make_noise({192}, 5)};
  const kernels::QuantizedWeights weights = quantize_weights(layer);
  const Tensor x = make_noise({2, token_count, 128}, 6, 0.1F, 3), residual = make_noise({2, token_count, 192}, 7);
  CHECK(compute_relative_error(run_linear(x, weights), compute_linear(to_doubles(x), layer)) < 0.015);

  Doubles expected = compute_linear(normalize_tokens(to_doubles(x), 128, 0.01), layer);
  std::ranges::transform(expected, to_doubles(residual), expected.begin(), std::plus());
  CHECK(compute_relative_error(quantized_linear(quantize_tokens(x, weights, 0.01F), weights, residual), expected) <
        0.015);
}

TEST_CASE("Quantized products do not overflow on tokens that are parallel to the weights", "[quantization]") {
  if (!kernels::supports_quantization()) return;
  Random random(1, RngStreamId("parallel vectors"));
  const float spread = GENERATE(0.0F, 0.05F, 1.0F);
  for (const int stride : {1, 2, 4, 8, 16, 32, 64}) {  // At 16, the nonzero weights are the pairs that could saturate.
    CAPTURE(stride, spread);
    std::vector<float> values(64 * 64), tokens;
    for (int i = 0; i < std::ssize(values); ++i) {
      const int row = i / 64;
      const bool is_negative = row % 3 == 0 || (row % 3 == 1 && random.bernoulli(0.5F));
      if ((i + row) % stride == 0) values[i] = (is_negative ? -1 : 1) * (1 + spread * random.normal());
    }
    const kernels::LinearParameters layer = make_layer(Tensor::from_vector({64, 64}, values));
    const kernels::QuantizedWeights weights = quantize_weights(layer);
    const std::vector<float> scales = weights.input_scales.to_floats();
    for (const float sign : {1.0F, -1.0F}) {  // The tokens' mean is 0, so that centering keeps their directions.
      for (size_t i = 0; i < values.size(); ++i) tokens.push_back(sign * values[i] / std::pow(scales[i % 64], 2.0F));
    }
    const Tensor x = Tensor::from_vector({1, 128, 64}, tokens);
    const Doubles actual = to_doubles(run_linear(x, weights)), expected = compute_linear(to_doubles(x), layer);
    double max_error = 0;
    for (int i = 0; i < std::ssize(actual); ++i) {
      const int token = i / 64, row = i % 64;
      if (token % 64 == row) max_error = std::max(max_error, std::abs(actual[i] / expected[i] - 1));
    }
    CHECK(max_error < 0.04);
  }
}

TEST_CASE("A quantized layer's activation matches float64", "[quantization]") {
  if (!kernels::supports_quantization()) return;
  const Activation activation = GENERATE(Activation::none, Activation::relu, Activation::gelu, Activation::gelu_tanh);
  const kernels::QuantizedWeights identity = quantize_weights(make_layer(make_identity(64)));
  // A group with one nonzero value has no rounding error, apart from its step's.
  for (const float value : {-1e6F, -30.0F, -4.0F, -2.7F, -1.0F, -0.1F, 0.0F, 0.4F, 1.5F, 2.7F, 6.0F, 1e6F}) {
    std::vector<float> token(64);
    token[21] = value;
    const auto x = quantize_tokens(Tensor::from_vector({1, 1, 64}, token), identity);
    const double input = quantized_linear(x, identity).to_floats()[21];
    const double output =
        quantized_linear(quantized_linear(x, identity, activation, identity), identity).to_floats()[21];
    CHECK(output == Approx(apply_activation(activation, input)).epsilon(5e-3).margin(3e-5));
  }
}

TEST_CASE("Quantized kernels keep zeros, propagate NaN and refuse other shapes", "[quantization]") {
  if (!kernels::supports_quantization()) return;
  const kernels::LinearParameters layer{make_noise({64, 64}, 1), make_noise({64}, 2)};
  const kernels::QuantizedWeights weights = quantize_weights(layer);
  const Tensor x = make_noise({2, 1, 64}, 3, 0);
  x.data<float>()[70] = GENERATE(NAN, INFINITY);
  const Tensor y = run_linear(x, weights);
  CHECK(compute_relative_error(y.slice(0, 1), to_doubles(layer.bias)) < 1e-6);
  CHECK(std::ranges::none_of(y.slice(1, 1).to_floats(), [](float value) { return std::isfinite(value); }));
  const auto zero_weights = quantize_weights({make_noise({64, 64}, 1, 0), layer.bias});
  CHECK(compute_relative_error(run_linear(make_noise({1, 1, 64}, 3), zero_weights), to_doubles(layer.bias)) < 1e-6);

  for (const int channel : {0, 64, 128}) {
    const Tensor qkv = make_noise({1, 3, 192}, 4);
    qkv.data<float>()[channel] = NAN;
    CHECK(std::isnan(kernels::quantized_attention(qkv, 1).to_floats().front()));
  }
  CHECK_THROWS_WITH(quantize_weights(make_layer(make_noise({64, 72}, 1))), HasSubstring("multiples of 64"));
  CHECK_THROWS_WITH(quantize_tokens(make_noise({1, 2, 128}, 1), weights), HasSubstring("expected tokens of width 64"));
}

TEST_CASE("Quantized attention matches float64", "[quantization]") {
  const int token_count = GENERATE(1, 2, 7, 9, 16, 128, 129, 261);
  // With a mean of 1 and no deviation, every integer has its largest value.
  const auto [stddev, mean] = GENERATE(table<float, float>({{1, 0}, {3, 1}, {0, 1}, {0, 0}}));
  CAPTURE(token_count, stddev, mean);
  const Tensor qkv = make_noise({2, token_count, 3 * 128}, 1, stddev, mean);
  const Tensor y = kernels::quantized_attention(qkv, 2);
  if (stddev == 0 && mean == 0) {
    CHECK(y.to_floats() == std::vector<float>(y.element_count()));
  } else {
    CHECK(compute_relative_error(y, compute_attention(qkv, 2)) < 3e-3);
  }
}

TEST_CASE("A quantized encoder is close to float32, whatever the batch and thread count", "[quantization]") {
  if (!kernels::supports_quantization()) return;
  const EncoderConfig config = GENERATE(kSiglipConfig, kDinov2Config);
  TransformerEncoder encoder(config);
  encoder.load(make_encoder_weights(config), Device::cpu);
  const Tensor x = make_noise({3, 301, config.width}, 1);
  const Doubles expected = to_doubles(encoder(x).value());
  quantize_blocks(encoder);
  const Tensor y = encoder(x).value();
  const double error = compute_relative_error(y, expected);
  CHECK(error > 1e-4);
  CHECK(error < 0.03);

  const int thread_count = get_thread_count();
  set_thread_count(thread_count == 3 ? 1 : 3);
  const std::vector<float> alone = encoder(x.slice(1, 1)).value().to_floats();
  set_thread_count(thread_count);
  CHECK((alone == y.slice(1, 1).to_floats()));
  CHECK_THROWS_WITH(encoder(Variable(x).set_requires_grad()), HasSubstring("cannot be differentiated"));
  CHECK_THROWS_WITH(encoder.state_dict(), HasSubstring("uninitialized"));
}

TEST_CASE("A quantized encoder quantizes the weights that it loads later, from a mapped file", "[quantization]") {
  if (!kernels::supports_quantization()) return;
  const ScratchDirectory scratch;
  const TensorMap weights = make_encoder_weights(kDinov2Config);
  write_safetensors(scratch / "model.safetensors", {weights});
  TransformerEncoder before(kDinov2Config), after(kDinov2Config);
  quantize_blocks(before);
  before.initialize(2, Device::cpu);
  before.load(map_weights(scratch / "model.safetensors"), Device::cpu);
  write_file(scratch / "model.safetensors", "");
  after.load(weights, Device::cpu);
  quantize_blocks(after);
  const Tensor x = make_noise({1, 9, 64}, 1);
  CHECK((before(x).value().to_floats() == after(x).value().to_floats()));
}

TEST_CASE("A block of another width, or with SwiGLU, stays in float32", "[quantization]") {
  EncoderConfig config = kDinov2Config;
  config.uses_swiglu = GENERATE(false, true);
  if (!config.uses_swiglu) config.mlp_width = 72;
  TransformerEncoder encoder(config);
  encoder.initialize(1, Device::cpu);
  const Tensor x = make_noise({1, 9, 64}, 1);
  const std::vector<float> expected = encoder(x).value().to_floats();
  quantize_blocks(encoder);
  CHECK((encoder(x).value().to_floats() == expected));
}

}  // namespace impasto::test
