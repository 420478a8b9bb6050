#pragma once

#include "models/transformer/config.h"
#include "nn/layers.h"

namespace impasto {

class QuantizedBlock;

/// A pre-norm transformer block: self-attention and a feed-forward network, each added to its input.
class TransformerBlock : public Module {
 public:
  explicit TransformerBlock(const EncoderConfig& config);

  Variable operator()(const Variable& tokens) const;

  /// Replaces the weight matrices with 8-bit ones, now and whenever they are loaded, for inference on the CPU.
  /// It does nothing to a block with SwiGLU, or with a width that is not a multiple of 64.
  void quantize();

 private:
  void on_parameters_changed() override;

  EncoderConfig config_;
  bool is_quantized_ = false;
  std::shared_ptr<const QuantizedBlock> quantized_;
  const LayerNorm *attention_norm_, *mlp_norm_;
  const MultiHeadAttention* attention_;
  const Mlp* mlp_ = nullptr;
  const SwiGlu* swiglu_ = nullptr;        ///< Replaces `mlp_` in the largest DINOv2.
  Variable attention_scale_, mlp_scale_;  ///< DINOv2's LayerScale (Touvron et al., 2021). Undefined in SigLIP.
};

/// The blocks of a transformer, from {batch_size, token_count, width} to the same shape.
class TransformerEncoder : public Module {
 public:
  explicit TransformerEncoder(const EncoderConfig& config);

  Variable operator()(Variable tokens) const { return forward_range(std::move(tokens), 0, blocks_.size()); }
  /// Runs the blocks [first, end).
  Variable forward_range(Variable tokens, size_t first, size_t end) const;

 private:
  std::vector<const TransformerBlock*> blocks_;
};

}  // namespace impasto
