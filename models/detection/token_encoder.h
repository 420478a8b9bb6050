#pragma once

#include "models/backbone_config.h"
#include "models/transformer/vision_transformer.h"

namespace impasto {

/// A detector's view of a ViT: the patch tokens after three of its blocks, each layer-normalized, as one feature map.
/// The last block's tokens say best what an object is, and the earlier ones where it ends.
class TokenEncoder : public Module {
 public:
  static constexpr int kBlockCount = 3;
  /// The output is clamped to this magnitude, which limits a ViT's outlier channels and lets 8 bits store it.
  static constexpr float kMaxMagnitude = 8;
  static constexpr float kEpsilon = 1e-5F;

  explicit TokenEncoder(const BackboneConfig& config);

  /// Returns {batch_size, height / patch_size, width / patch_size, kBlockCount * body.channels()} in the images' dtype.
  Variable operator()(const Variable& images) const;

  /// Returns how many blocks precede each output: 7, 10 and 12 of 12.
  std::vector<int> get_depths() const;
  /// Returns the parameters of the last `block_count` blocks.
  std::vector<Variable*> get_block_parameters(int block_count) const;

  VisionTransformer& body;
};

}  // namespace impasto
