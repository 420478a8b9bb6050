#pragma once

#include "models/backbones/backbone.h"
#include "models/transformer/encoder.h"
#include "models/transformer/grid_interpolator.h"

namespace impasto {

/// The prefix of the image tower's keys in SigLIP's state dict.
inline constexpr std::string_view kSiglipVisionPrefix = "vision_model.";

/// Returns the index of the block that has the parameter `name`, or -1 if it is in none.
int find_block_index(const std::string& name);

/// A ViT (Dosovitskiy et al., 2021) with Hugging Face's keys: SigLIP's image tower (Zhai et al., 2023), or DINOv2
/// (Oquab et al., 2024). It takes images of any size, and ignores the pixels beyond the last whole patch.
class VisionTransformer : public Backbone {
 public:
  explicit VisionTransformer(const VisionTransformerConfig& config);

  /// Returns the final tokens of the patches, as {batch_size, height / patch_size, width / patch_size, channels()}.
  Variable forward_features(const Variable& images, const Tensor& rng_state) const override;
  /// SigLIP pools the tokens by attention, and DINOv2 takes its class token.
  Variable embed(const Variable& images, const Tensor& rng_state) const override;
  /// Returns the tokens after each of `depths` blocks, which must be ascending. The class token, if any, is first.
  std::vector<Variable> forward_blocks(const Variable& images, const std::vector<int>& depths) const;
  int channels() const override { return config.encoder.width; }
  /// The upper layers are the last quarter of the blocks, and all that follows them.
  ParameterRole get_parameter_role(const std::string& name) const override;

  const VisionTransformerConfig config;

 private:
  class PoolingHead;

  /// Returns the input of the first block. The class token, if any, is first.
  Variable embed_patches(const Variable& images) const;
  /// Returns the final tokens.
  Variable encode(const Variable& images) const { return (*norm_)((*encoder_)(embed_patches(images))); }

  GridInterpolator interpolator_;
  const Conv2d* patch_embedding_;
  Variable class_token_;  ///< Undefined in SigLIP.
  Variable positions_;
  const TransformerEncoder* encoder_;
  const LayerNorm* norm_;
  const PoolingHead* head_ = nullptr;  ///< Null in DINOv2.
};

}  // namespace impasto
