// Exports a network by tracing its forward pass, so that no network is defined twice.
#pragma once

#include <string>

#include "kernels/conv/conv.h"
#include "kernels/layout/layout.h"
#include "kernels/matmul/matmul.h"
#include "kernels/norm/norm.h"

namespace impasto {

/// Receives the semantics of each op of a frozen network, not its implementation. `x` is the op's input and `y` its
/// output.
class Tracer {
 public:
  struct Conv {
    std::string name;
    Shape input, output;         ///< Logical NHWC shapes, independent of the layout.
    Tensor weights, bias;        ///< As in kernels::ConvWeights.
    kernels::AffineParams norm;  ///< The scale and shift of the following batch norm, if any.
    kernels::ConvSpec spec;
    kernels::PaddingMode padding_mode;
    bool upsample;
  };

  virtual ~Tracer() = default;

  /// The calling thread's tracer, or null.
  static Tracer*& active() {
    thread_local Tracer* tracer = nullptr;
    return tracer;
  }

  /// `y` is `x` in another memory layout.
  virtual void convert_layout(const Tensor& x, const Tensor& y) = 0;
  virtual void conv(const Tensor& x, const Conv& layer, const Tensor& residual, const Tensor& y) = 0;
  /// y = activation(x weight' + bias). `name` is the layer's path, and `bias` is optional.
  virtual void linear(const std::string& name, const Tensor& x, const Tensor& weight, const Tensor& bias,
                      kernels::Activation activation, const Tensor& y) = 0;
  virtual void max_pool(const Tensor& x, const kernels::Window& window, const Tensor& y) = 0;
  /// Nearest-neighbor upsampling, plus the optional `addend`.
  virtual void upsample(const Tensor& x, int factor, const Tensor& addend, const Tensor& y) = 0;
  virtual void adaptive_avg_pool(const Tensor& x, const Tensor& y) = 0;
  virtual void global_avg_pool(const Tensor& x, const Tensor& y) = 0;
  virtual void local_response_norm(const Tensor& x, const Tensor& y) = 0;
  virtual void statistics(const Tensor& x, const kernels::Statistics& y) = 0;
  virtual void normalize(const Tensor& x, const kernels::NormConfig& config, const kernels::AffineParams& affine,
                         const Tensor& residual, bool relu, const Tensor& y) = 0;

  // Ops on {batch_size, token_count, width} tokens. nn/layers/tokens.h describes those without a comment.
  virtual void layer_norm(const std::string& name, const Tensor& x, const Tensor& weight, const Tensor& bias,
                          float epsilon, const Tensor& y) = 0;
  /// If `keys_and_values` is undefined, `queries` holds all three.
  virtual void attention(const Tensor& queries, const Tensor& keys_and_values, int head_count, const Tensor& y) = 0;
  /// y = silu(a) * b, for the halves a and b of x's last axis.
  virtual void swiglu(const Tensor& x, const Tensor& y) = 0;
  virtual void flatten_to_tokens(const Tensor& x, const Tensor& y) = 0;
  virtual void select_token(const Tensor& x, int index, const Tensor& y) = 0;
  virtual void repeat_token(const Tensor& token, const Tensor& x, const Tensor& y) = 0;
  virtual void concat_tokens(const Tensor& a, const Tensor& b, const Tensor& y) = 0;
  virtual void add_positions(const Tensor& x, const Tensor& positions, const Tensor& y) = 0;
  virtual void add_residual(const Tensor& x, const Tensor& update, const Tensor& scale, const Tensor& y) = 0;
};

}  // namespace impasto
