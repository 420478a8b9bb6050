#include "models/transformer/encoder.h"

#include "models/transformer/quantized_block.h"
#include "nn/layers/tokens.h"
#include "tensor/profiling/scopes.h"

namespace impasto {

TransformerBlock::TransformerBlock(const EncoderConfig& config) : config_(config) {
  const int width = config.width;
  const bool is_siglip = config.family == TransformerFamily::siglip;
  const AttentionNames dinov2_names{"attention.query", "attention.key", "attention.value", "output.dense"};
  attention_norm_ = &add<LayerNorm>(is_siglip ? "layer_norm1" : "norm1", width, config.epsilon);
  attention_ = &add<MultiHeadAttention>(is_siglip ? "self_attn" : "attention", width, config.head_count,
                                        is_siglip ? AttentionNames() : dinov2_names);
  mlp_norm_ = &add<LayerNorm>(is_siglip ? "layer_norm2" : "norm2", width, config.epsilon);
  if (config.uses_swiglu) {
    swiglu_ = &add<SwiGlu>("mlp", width, config.mlp_width);
  } else {
    mlp_ = &add<Mlp>("mlp", width, config.mlp_width, config.activation);
  }
  if (is_siglip) return;
  const Init init{Init::constant, config.initial_layer_scale};
  register_parameter({"layer_scale1.lambda1", &attention_scale_, {width}, {width}, init, true});
  register_parameter({"layer_scale2.lambda1", &mlp_scale_, {width}, {width}, init, true});
}

Variable TransformerBlock::operator()(const Variable& tokens) const {
  if (quantized_) {
    const LayerScope layer(path());
    return (*quantized_)(tokens);
  }
  const Variable x = add_residual(tokens, (*attention_)((*attention_norm_)(tokens)), attention_scale_);
  const Variable normalized = (*mlp_norm_)(x);
  return add_residual(x, mlp_ != nullptr ? (*mlp_)(normalized) : (*swiglu_)(normalized), mlp_scale_);
}

void TransformerBlock::quantize() {
  is_quantized_ = QuantizedBlock::supports(config_);
  on_parameters_changed();
}

void TransformerBlock::on_parameters_changed() {
  if (!is_quantized_) return;
  std::vector<Linear*> linears;  // In the order of construction: qkv, the attention's output, fc1 and fc2.
  for (Module* module : modules()) {
    if (auto* linear = dynamic_cast<Linear*>(module)) linears.push_back(linear);
  }
  if (!linears[0]->weight) return;  // Not yet loaded, or already quantized.
  for (const ParameterInfo& info : parameter_infos())
    require(info.variable->is_constant(), "quantize: expected frozen parameters, but {} is trainable", info.name);
  const HostScope scope("quantize weights");
  quantized_ = std::make_shared<QuantizedBlock>(
      config_, ResidualBranch{*attention_norm_, *linears[0], *linears[1], attention_scale_},
      ResidualBranch{*mlp_norm_, *linears[2], *linears[3], mlp_scale_});
  for (Linear* linear : linears) linear->weight = {};
}

TransformerEncoder::TransformerEncoder(const EncoderConfig& config) {
  const char* list_name = config.family == TransformerFamily::siglip ? "layers" : "layer";
  for (int index = 0; index < config.block_count; ++index)
    blocks_.push_back(&add<TransformerBlock>(fmt::format("{}.{}", list_name, index), config));
}

Variable TransformerEncoder::forward_range(Variable tokens, size_t first, size_t end) const {
  for (size_t index = first; index < end; ++index) tokens = (*blocks_.at(index))(tokens);
  return tokens;
}

}  // namespace impasto
