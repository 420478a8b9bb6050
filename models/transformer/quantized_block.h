#pragma once

#include "kernels/quantized/quantized_linear.h"
#include "models/transformer/config.h"
#include "nn/layers.h"

namespace impasto {

/// The parameters of either half of a TransformerBlock: x + scale * output(f(input(norm(x)))).
struct ResidualBranch {
  const LayerNorm& norm;
  const Linear &input, &output;
  const Variable& scale;  ///< May be undefined.
};

/// A TransformerBlock with 8-bit matrix products, for inference on the CPU. LayerNorm's affine transform and LayerScale
/// are folded into the weights. The residual stream stays float32.
class QuantizedBlock {
 public:
  static bool supports(const EncoderConfig& config);

  QuantizedBlock(const EncoderConfig& config, const ResidualBranch& attention, const ResidualBranch& mlp);

  Variable operator()(const Variable& tokens) const;

 private:
  EncoderConfig config_;
  kernels::QuantizedWeights qkv_, attention_output_, fc1_, fc2_;
};

}  // namespace impasto
