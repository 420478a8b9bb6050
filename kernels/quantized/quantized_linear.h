// Linear layers with 8-bit weights and activations, for inference on the CPU. quantization.h describes the scheme.
#pragma once

#include <optional>

#include "kernels/matmul/matmul.h"

namespace impasto::kernels {

/// The channels that share a quantization step. Both feature counts of a layer must be multiples of it.
inline constexpr int kQuantizationGroupSize = 64;

/// Returns whether this build can run the functions below on this processor.
bool supports_quantization();
/// Returns whether they are also faster than matmul().
bool has_fast_quantization();

/// y = output_gain (weight (input_gain x + input_bias) + bias). All are float32, and the last three are optional.
struct LinearParameters {
  Tensor weight;  ///< {out_features, in_features}.
  Tensor bias, input_gain, input_bias, output_gain;
};

struct QuantizedWeights {
  Tensor blocks;
  Tensor scales, bias;  ///< {out_features}.
  Tensor input_scales;  ///< {in_features}. The input is multiplied by them before it is quantized.
};

struct QuantizedTokens {
  Tensor blocks;
  Shape shape;  ///< {batch_size, token_count, width}.
};

QuantizedWeights quantize_weights(const LinearParameters& parameters);

/// Quantizes float32 {batch_size, token_count, width} tokens as the input of `layer`. With `epsilon`, it first
/// normalizes each token as layer_norm() does, without the affine transform.
QuantizedTokens quantize_tokens(const Tensor& tokens, const QuantizedWeights& layer, std::optional<float> epsilon = {});

/// Returns the layer's output, plus the optional `residual`, as float32 {batch_size, token_count, out_features}.
Tensor quantized_linear(const QuantizedTokens& x, const QuantizedWeights& weights, const Tensor& residual = {});

/// Returns activation(the layer's output), quantized as the input of `next_layer`.
QuantizedTokens quantized_linear(const QuantizedTokens& x, const QuantizedWeights& weights, Activation activation,
                                 const QuantizedWeights& next_layer);

}  // namespace impasto::kernels
