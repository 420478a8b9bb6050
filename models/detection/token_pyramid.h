#pragma once

#include "autograd/ops.h"
#include "nn/layers.h"

namespace impasto {

/// A feature pyramid built from a ViT's single-scale token map. A frozen ViT's tokens
/// do not tell two adjacent objects of one class apart, so residual blocks mix them on the way down and up again.
class TokenPyramid : public Module {
 public:
  /// The token map's height and width must be multiples of this.
  static constexpr int kSizeDivisor = 4;

  struct Output {
    Levels levels;     ///< For the RPN: `width` channels, at 1, 1, 2 and 4 times the patch size.
    Variable roi_map;  ///< For the RoI head: `width` / 2 channels, at the patch size.
  };

  TokenPyramid(int in_channels, int width);

  Output operator()(const Variable& tokens) const;

 private:
  class Block;

  const FusedConv2d& projection_;
  std::vector<const Block*> blocks_;
  std::vector<const LayerNorm*> level_norms_;
  const FusedConv2d* roi_projection_;
};

}  // namespace impasto
