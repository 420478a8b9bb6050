#pragma once

#include "data/image/image.h"
#include "models/detection/token_encoder.h"
#include "pipelines/common/backbone_reference.h"
#include "pipelines/common/pretrained.h"
#include "pipelines/common/runtime.h"
#include "pipelines/inference/token_cache.h"

namespace impasto {

/// The frozen ViT of a detector whose network and model file have only the heads. On the CPU it costs several times as
/// much as they do, so each image's tokens are rounded to 8 bits and can be cached. Thread-safe.
class FrozenBackbone {
 public:
  FrozenBackbone(const Pretrained& pretrained, const Runtime& runtime);

  /// Whether to use the three functions for 8-bit tokens, rather than encode(). A GPU computes tokens about as fast as
  /// it could receive them.
  bool uses_host_tokens() const { return runtime_.device == Device::cpu; }
  /// Makes read_tokens() use a cache. `observer` must outlive this object.
  void enable_cache(const TokenCache::Settings& settings, Observer& observer);

  /// Maps uint8 {batch_size, height, width, 3} `pixels` on the device to the detector's input.
  Variable encode(const Tensor& pixels) const;

  /// Returns uint8 {1, height / patch_size, width / patch_size, channels}.
  Tensor compute_tokens(const Image& image) const;
  /// The same for `file` resized to `size`. Throws UnreadableFile.
  Tensor read_tokens(const fs::path& file, Size size) const;
  /// Returns the detector's input for images padded to `padded_size`. Mirrors each map whose `is_flipped` is nonzero,
  /// which approximates the tokens of the mirrored image.
  Tensor make_token_batch(const std::vector<Tensor>& tokens, const std::vector<uint8_t>& is_flipped,
                          Size padded_size) const;

  const BackboneReference reference;

 private:
  Shape get_token_shape(int batch_size, Size size) const;

  const Runtime runtime_;
  const Preprocessing preprocessing_;
  TokenEncoder encoder_;
  const std::string description_;  ///< Of all that the tokens depend on, except for the image.
  std::unique_ptr<TokenCache> cache_;
};

/// Returns how a model file refers to `pretrained`.
BackboneReference make_backbone_reference(const Pretrained& pretrained);

/// Opens the ViT that a detector's `file` refers to, or `replacement` if that is not empty. Throws if its weights
/// differ from those that the detector was trained on. Collective.
Pretrained open_referenced_backbone(const ModelFile& file, const std::string& replacement, Observer& observer);

/// Loads the ViT from `pretrained`, which may be a detector's file. Without weights, initializes it from a fixed seed.
void load_token_encoder(TokenEncoder& encoder, const Pretrained& pretrained, Device device);

}  // namespace impasto
