#include "models/transformer/quantized_block.h"

#include "autograd/tracer.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/quantized/quantized_attention.h"

namespace impasto {
namespace {

kernels::QuantizedWeights quantize_input_layer(const ResidualBranch& branch) {
  return kernels::quantize_weights({.weight = branch.input.weight.value(),
                                    .bias = branch.input.bias.value(),
                                    .input_gain = branch.norm.weight.value(),
                                    .input_bias = branch.norm.bias.value()});
}

kernels::QuantizedWeights quantize_output_layer(const ResidualBranch& branch) {
  return kernels::quantize_weights({.weight = branch.output.weight.value(),
                                    .bias = branch.output.bias.value(),
                                    .output_gain = branch.scale.value()});
}

}  // namespace

bool QuantizedBlock::supports(const EncoderConfig& config) {
  return !config.uses_swiglu && config.width % kernels::kQuantizationGroupSize == 0 &&
         config.mlp_width % kernels::kQuantizationGroupSize == 0;
}

QuantizedBlock::QuantizedBlock(const EncoderConfig& config, const ResidualBranch& attention, const ResidualBranch& mlp)
    : config_(config),
      qkv_(quantize_input_layer(attention)),
      attention_output_(quantize_output_layer(attention)),
      fc1_(quantize_input_layer(mlp)),
      fc2_(quantize_output_layer(mlp)) {}

Variable QuantizedBlock::operator()(const Variable& tokens) const {
  using kernels::quantize_tokens, kernels::quantized_linear;
  require(!tokens.needs_grad() && Tracer::active() == nullptr,
          "a quantized transformer cannot be differentiated or exported: load its weights again");
  Tensor x = kernels::cast(tokens.value(), DType::f32);
  const Tensor attended = kernels::quantized_attention(
      quantized_linear(quantize_tokens(x, qkv_, config_.epsilon), qkv_), config_.head_count);
  x = quantized_linear(quantize_tokens(attended, attention_output_), attention_output_, x);
  const kernels::QuantizedTokens hidden =
      quantized_linear(quantize_tokens(x, fc1_, config_.epsilon), fc1_, config_.activation, fc2_);
  return quantized_linear(hidden, fc2_, x);
}

}  // namespace impasto
