#include "pipelines/inference/frozen_backbone.h"

#include "autograd/ops.h"
#include "base/checksum.h"
#include "data/image/image_file.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/common/quantization.h"
#include "tensor/bfloat16.h"

namespace impasto {
namespace {

/// Change it whenever an image's stored tokens would change, so that no stale cache entry is used.
constexpr int kTokenFormatVersion = 1;
/// A token's value is (stored - kZeroPoint) * kStep, which is exact in bfloat16.
constexpr float kZeroPoint = 128, kStep = TokenEncoder::kMaxMagnitude / kZeroPoint;

void store(float& destination, float value) { destination = value; }
void store(BFloat16& destination, float value) { destination.bits = reinterpret_bits<uint32_t>(value) >> 16; }

template <class T>
void dequantize_into(const Tensor& map, const Tensor& tokens, bool is_flipped) {
  const int width = tokens.size(2), channels = tokens.size(3);
  for (int y = 0; y < tokens.size(1); ++y) {
    for (int x = 0; x < width; ++x) {
      const uint8_t* source = tokens.data<uint8_t>() + (y * width + (is_flipped ? width - 1 - x : x)) * channels;
      T* destination = map.data<T>() + (y * map.size(2) + x) * channels;
#pragma omp simd
      for (int channel = 0; channel < channels; ++channel)
        store(destination[channel], (static_cast<float>(source[channel]) - kZeroPoint) * kStep);
    }
  }
}

uint64_t compute_weights_checksum(const Pretrained& pretrained) {
  return pretrained.weights_file.empty() ? 0 : compute_file_checksum(pretrained.weights_file);
}

}  // namespace

BackboneReference make_backbone_reference(const Pretrained& pretrained) {
  return BackboneReference::create(pretrained.name, pretrained.architecture, compute_weights_checksum(pretrained));
}

Pretrained open_referenced_backbone(const ModelFile& file, const std::string& replacement, Observer& observer) {
  const BackboneReference reference = BackboneReference::read(file);
  Pretrained pretrained(reference.resolve(replacement), observer);
  reference.require_same_weights(pretrained.name, compute_weights_checksum(pretrained));
  pretrained.preprocessing = Preprocessing::read(file);
  return pretrained;
}

void load_token_encoder(TokenEncoder& encoder, const Pretrained& pretrained, Device device) {
  if (pretrained.tensors.empty()) return encoder.body.initialize(0, device);
  with_error_context(pretrained.name,
                     [&] { encoder.body.load(pretrained.tensors, device, get_backbone_prefix(pretrained.tensors)); });
}

FrozenBackbone::FrozenBackbone(const Pretrained& pretrained, const Runtime& runtime)
    : reference(make_backbone_reference(pretrained)),
      runtime_(runtime),
      preprocessing_(pretrained.preprocessing),
      encoder_(pretrained),
      description_(fmt::format("{} {} {} {} {}", kTokenFormatVersion, reference.checksum, get_numerics_tag(runtime),
                               preprocessing_.with_resize_mode(ResizeMode::none).to_string(),
                               pretrained.transformer_config->dump())) {
  quantize_transformers(encoder_, get_transformer_runtime(runtime));
  load_token_encoder(encoder_, pretrained, runtime.device);
}

void FrozenBackbone::enable_cache(const TokenCache::Settings& settings, Observer& observer) {
  if (uses_host_tokens()) cache_ = std::make_unique<TokenCache>(settings, observer);
}

Variable FrozenBackbone::encode(const Tensor& pixels) const {
  return encoder_(preprocessing_.to_input(pixels, get_transformer_runtime(runtime_).precision));
}

Tensor FrozenBackbone::compute_tokens(const Image& image) const {
  const Variable tokens = cast(encode(to_image_batch(image, runtime_.device)), DType::f32);
  return cast(clamp(tokens / kStep + (kZeroPoint + 0.5F), 0, 255), DType::u8).value();  // The cast truncates.
}

Tensor FrozenBackbone::read_tokens(const fs::path& file, Size size) const {
  const auto compute = [&] { return compute_tokens(read_image(file, [&](Size /*original*/) { return size; })); };
  if (!cache_) return compute();
  const uint64_t key =
      compute_checksum(fmt::format("{} {} {}x{}", description_, compute_file_checksum(file), size.width, size.height));
  Tensor tokens = cache_->find(key, get_token_shape(1, size));
  if (!tokens) cache_->insert(key, tokens = compute());
  return tokens;
}

Tensor FrozenBackbone::make_token_batch(const std::vector<Tensor>& tokens, const std::vector<uint8_t>& is_flipped,
                                        Size padded_size) const {
  Tensor batch =
      Tensor::zeros(get_token_shape(static_cast<int>(tokens.size()), padded_size), runtime_.precision, Device::cpu);
  const auto dequantize = runtime_.precision == DType::bf16 ? dequantize_into<BFloat16> : dequantize_into<float>;
  for (int index = 0; index < batch.size(0); ++index) {
    require(tokens[index].size(1) <= batch.size(1) && tokens[index].size(2) <= batch.size(2),
            "make_token_batch: token map {} exceeds batch shape {}", tokens[index].shape(), batch.shape());
    dequantize(batch.slice(index, 1), tokens[index], is_flipped.at(index) != 0);
  }
  return batch;
}

Shape FrozenBackbone::get_token_shape(int batch_size, Size size) const {
  const int patch_size = encoder_.body.config.patch_size;
  return {batch_size, size.height / patch_size, size.width / patch_size,
          TokenEncoder::kBlockCount * encoder_.body.channels()};
}

}  // namespace impasto
