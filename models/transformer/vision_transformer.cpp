#include "models/transformer/vision_transformer.h"

#include "autograd/ops/elementwise.h"
#include "autograd/ops/shape.h"
#include "nn/layers/tokens.h"

namespace impasto {
namespace {

constexpr Init kEmbeddingInit{Init::normal, 0.02F};

}  // namespace

int find_block_index(const std::string& name) {
  return name.contains("encoder.") ? std::stoi(name.substr(name.find_first_of("0123456789"))) : -1;
}

class VisionTransformer::PoolingHead : public Module {
 public:
  explicit PoolingHead(const EncoderConfig& config)
      : attention_(add<AttentionPool>("attention", config.width, config.head_count)),
        norm_(add<LayerNorm>("layernorm", config.width, config.epsilon)),
        mlp_(add<Mlp>("mlp", config.width, config.mlp_width, config.activation)) {
    const Shape shape{1, 1, config.width};
    register_parameter({"probe", &query_, shape, shape, kEmbeddingInit, true});
  }

  /// Returns {batch_size, 1, width}.
  Variable operator()(const Variable& tokens) const {
    const Variable pooled = attention_(query_, tokens);
    return add_residual(pooled, mlp_(norm_(pooled)));
  }

 private:
  Variable query_;
  const AttentionPool& attention_;
  const LayerNorm& norm_;
  const Mlp& mlp_;
};

VisionTransformer::VisionTransformer(const VisionTransformerConfig& config)
    : config(config), interpolator_(config.grid_size) {
  const int width = channels(), patch_count = config.grid_size * config.grid_size;
  const ConvOptions patch_options{3, width, config.patch_size, config.patch_size, 0};
  const auto register_embedding = [&](const std::string& name, Variable& variable, const Shape& shape) {
    register_parameter({name, &variable, shape, shape, kEmbeddingInit, true});
  };
  if (config.encoder.family == TransformerFamily::siglip) {
    const std::string prefix(kSiglipVisionPrefix);
    patch_embedding_ = &add<Conv2d>(prefix + "embeddings.patch_embedding", patch_options);
    register_embedding(prefix + "embeddings.position_embedding.weight", positions_, {patch_count, width});
    encoder_ = &add<TransformerEncoder>(prefix + "encoder", config.encoder);
    norm_ = &add<LayerNorm>(prefix + "post_layernorm", width, config.encoder.epsilon);
    head_ = &add<PoolingHead>(prefix + "head", config.encoder);
  } else {
    patch_embedding_ = &add<Conv2d>("embeddings.patch_embeddings.projection", patch_options);
    register_embedding("embeddings.cls_token", class_token_, {1, 1, width});
    register_embedding("embeddings.position_embeddings", positions_, {1, 1 + patch_count, width});
    encoder_ = &add<TransformerEncoder>("encoder", config.encoder);
    norm_ = &add<LayerNorm>("layernorm", width, config.encoder.epsilon);
  }
}

Variable VisionTransformer::embed_patches(const Variable& images) const {
  require_nhwc("VisionTransformer", images.value());
  require(std::min(images.shape()[1], images.shape()[2]) >= config.patch_size,
          "VisionTransformer: expected images of at least {0}x{0} pixels, got shape {1}", config.patch_size,
          images.shape());
  // A CPU without bfloat16 instructions multiplies in float32. One cast here avoids two around each product.
  const Variable patches = (*patch_embedding_)(cast(images, kernels::get_matmul_dtype(images.value())));
  const int patch_count = config.grid_size * config.grid_size, first_patch = class_token_ ? 1 : 0;
  const Variable positions = reshape(positions_, {first_patch + patch_count, channels()});
  const Variable patch_positions =
      interpolator_(narrow(positions, 0, first_patch, patch_count), patches.shape()[1], patches.shape()[2]);
  Variable tokens = add_positions(flatten_to_tokens(patches), patch_positions);
  if (class_token_) tokens = prepend_token(class_token_ + narrow(positions, 0, 0, 1), tokens);
  return tokens;
}

std::vector<Variable> VisionTransformer::forward_blocks(const Variable& images, const std::vector<int>& depths) const {
  std::vector<Variable> outputs;
  Variable tokens = embed_patches(images);
  for (int previous_depth = 0; const int depth : depths) {
    tokens = encoder_->forward_range(std::move(tokens), std::exchange(previous_depth, depth), depth);
    outputs.push_back(tokens);
  }
  return outputs;
}

Variable VisionTransformer::forward_features(const Variable& images, const Tensor& /*rng_state*/) const {
  const Variable tokens = encode(images);
  const int height = images.shape()[1] / config.patch_size, width = images.shape()[2] / config.patch_size;
  return reshape(narrow(tokens, 1, -height * width, height * width), {images.shape()[0], height, width, channels()});
}

Variable VisionTransformer::embed(const Variable& images, const Tensor& /*rng_state*/) const {
  const Variable tokens = encode(images);
  return cast(select_token(head_ != nullptr ? (*head_)(tokens) : tokens, 0), DType::f32);
}

ParameterRole VisionTransformer::get_parameter_role(const std::string& name) const {
  if (name.contains("embeddings.")) return {};
  const int block_index = find_block_index(name);
  return {.is_upper_layer = block_index < 0 || block_index >= config.encoder.block_count * 3 / 4};
}

}  // namespace impasto
