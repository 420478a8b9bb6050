#include "models/detection/token_encoder.h"

#include "autograd/ops.h"

namespace impasto {

TokenEncoder::TokenEncoder(const BackboneConfig& config)
    : body(add<VisionTransformer>("body", VisionTransformerConfig::parse(config.transformer_config.value()))) {}

Variable TokenEncoder::operator()(const Variable& images) const {
  std::vector<Variable> outputs = body.forward_blocks(images, get_depths());
  const int height = images.shape()[1] / body.config.patch_size, width = images.shape()[2] / body.config.patch_size;
  for (Variable& tokens : outputs)
    tokens = layer_norm(narrow(tokens, 1, -height * width, height * width), {}, {}, kEpsilon);
  const Variable clamped = cast(clamp(concat(outputs, -1), -kMaxMagnitude, kMaxMagnitude), images.dtype());
  return reshape(clamped, {images.shape()[0], height, width, kBlockCount * body.channels()});
}

std::vector<int> TokenEncoder::get_depths() const {
  const int depth = body.config.encoder.block_count;
  return {std::max(depth * 7 / 12, 1), std::max(depth * 10 / 12, 1), depth};
}

std::vector<Variable*> TokenEncoder::get_block_parameters(int block_count) const {
  const int first_index = body.config.encoder.block_count - block_count;
  return body.parameters([&](const std::string& name) { return find_block_index(name) >= std::max(first_index, 0); });
}

}  // namespace impasto
