#include "pipelines/stylization/stylizer.h"

#include <algorithm>

#include "autograd/ops.h"
#include "base/directory_walk.h"
#include "base/text.h"
#include "data/image/image_file.h"
#include "distributed/sharding.h"
#include "models/style/published_adain.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/stylization/built_in_stylizer.h"
#include "pipelines/stylization/tiled_adain.h"
#include "pipelines/stylization/tiled_transform_net.h"

namespace impasto {
namespace {

constexpr const char* kBuiltInName = "the built-in stylizer";
constexpr const char* kJohnson = "johnson";
constexpr int kPublishedStyleSize = 512;
constexpr int kTileSize = 1024;
constexpr int64_t kMaxUntiledPixelCount = 3 << 20;

std::vector<fs::path> list_weight_files(const fs::path& directory) {
  std::vector<fs::path> files;
  for (const std::string& name : list_directory(directory)) {
    if (get_extension(name) == ".safetensors" || get_extension(name) == ".pth") files.push_back(directory / name);
  }
  require(!files.empty(), "{} contains no .safetensors or .pth file", directory.string());
  return files;
}

ModelFile make_adain_file(TensorMap tensors, const std::string& architecture, const Preprocessing& preprocessing,
                          int style_size) {
  ModelFile file("stylizer", std::move(tensors));
  file.set_text("architecture", architecture).set_integer("style_size", style_size);
  preprocessing.write(file);
  return file;
}

Size scale_style(Size size, int short_edge) {
  // Bounds the upscaled size of images with extreme aspect ratios.
  const int max_edge = std::max({size.width, size.height, 8 * short_edge});
  const Size scaled = short_edge > 0 ? scale_short_edge(size, short_edge) : size;
  return {std::min(scaled.width, max_edge), std::min(scaled.height, max_edge)};
}

/// The networks round the image height and width up; this crops their output to `image_shape`.
Variable crop_to_shape(const Variable& result, const Shape& image_shape) {
  return FeatureMap(result, image_shape, 1, 0).to_nhwc();
}

}  // namespace

Stylizer::Stylizer(const fs::path& path, const Runtime& runtime) : runtime_(runtime) {
  if (path.empty()) {
    load({parse_weights(get_built_in_stylizer_bytes(), kBuiltInName), kBuiltInName});
  } else if (path_exists(path / "decoder.pth")) {
    const TensorMap state = convert_published_adain(read_weights(path / "vgg_normalised.pth").tensors,
                                                    read_weights(path / "decoder.pth").tensors);
    load(make_adain_file(state, "adain-vgg19", AdaIn::kDefaultPreprocessing, kPublishedStyleSize));
  } else if (path_exists(path / kConfigFileName)) {
    load(ModelFile::read(path));
  } else {
    const std::vector<fs::path> files = fs::is_directory(path) ? list_weight_files(path) : std::vector{path};
    for (const fs::path& file : files) {
      Weights weights = read_weights(file);
      if (TransformNet::infer_width(weights.tensors) > 0 && !weights.metadata.contains("impasto_format")) {
        add_transform_net(weights.tensors, file);  // A pytorch/examples model.
      } else {
        load({std::move(weights), file});
      }
      require(!adain_ || files.size() == 1,
              "{} is not a Johnson net, so it cannot be loaded together with other models", file.string());
    }
  }
}

Stylizer::Stylizer(const ModelFile& file, const Runtime& runtime) : runtime_(runtime) { load(file); }

void Stylizer::load(const ModelFile& file) {
  const std::string& architecture = file.require_kind("stylizer").get_text("architecture");
  const Preprocessing stored = Preprocessing::read(file, ResizeMode::none);
  if (architecture == kJohnson) {
    require(stored.scale_name == TransformNet::kStoredPreprocessing.scale_name,
            "{} has the preprocessing \"{}\"; expected \"{}\" for a Johnson net", file.origin(), stored.to_string(),
            TransformNet::kStoredPreprocessing.to_string());
    return add_transform_net(file.tensors(), file.origin());
  }
  adain_ = std::make_unique<AdaIn>(architecture);
  adain_->preprocessing = stored;
  style_size_ = static_cast<int>(file.get_integer("style_size", 1, 1 << 14));
  file.load_into(*adain_, runtime_.device);
}

void Stylizer::add_transform_net(const TensorMap& tensors, const std::string& origin) {
  auto net = std::make_unique<TransformNet>(std::max(TransformNet::infer_width(tensors), 1));
  with_error_context(origin, [&] { net->import_state_dict(tensors, runtime_.device); });
  transform_nets_.push_back(std::move(net));
  johnson_styles_.samples.push_back({origin, fs::path(origin).filename()});
}

ModelFile Stylizer::to_model_file(const TransformNet& network) {
  ModelFile file("stylizer", network.export_state_dict());
  file.set_text("architecture", kJohnson);
  TransformNet::kStoredPreprocessing.write(file);
  return file;
}

ModelFile Stylizer::to_model_file(const AdaIn& network, int style_size) {
  return make_adain_file(network.state_dict(), network.architecture, network.preprocessing, style_size);
}

Tensor Stylizer::encode_style(const Image& style) const {
  require(adain_ != nullptr, "a Johnson net has a fixed style and cannot encode another");
  const auto lock = runtime_.lock_device();
  return style_statistics(encode(to_image_batch(ensure_min_size(style), runtime_.device))).value().to(Device::cpu);
}

Tensor Stylizer::encode_style(const Image& style, int short_edge) const {
  const Size size = scale_style(style.size(), short_edge);
  return encode_style(size == style.size() ? style : resize(style, size));
}

Tensor Stylizer::encode_style(const fs::path& file, int short_edge) const {
  if (!adain_) {
    const auto& samples = johnson_styles_.samples;
    return Tensor::from_vector<int32_t>(
        {1}, {static_cast<int32_t>(std::ranges::find(samples, file, &Sample::file) - samples.begin())});
  }
  return encode_style(read_image(file, [&](Size size) { return scale_style(size, short_edge); }));
}

void Stylizer::stylize(const Image& photo, std::span<const Tensor> styles, float alpha,
                       const std::function<void(size_t, const Image&)>& on_result) const {
  const bool needs_tiling =
      int64_t{photo.width} * photo.height > kMaxUntiledPixelCount && std::min(photo.width, photo.height) >= min_size();
  if (needs_tiling && adain_) {
    const TiledAdaIn tiled(*adain_, runtime_, photo, kTileSize);
    for (size_t index = 0; index < styles.size(); ++index) on_result(index, tiled.stylize(styles[index], alpha));
    return;
  }
  if (needs_tiling) {
    for (size_t index = 0; index < styles.size(); ++index) {
      const TransformNet& net = *transform_nets_.at(*styles[index].data<int32_t>());
      on_result(index, transform_in_tiles(net, runtime_, photo, alpha, kTileSize));
    }
    return;
  }
  auto lock = runtime_.lock_device();
  const Tensor pixels = to_image_batch(ensure_min_size(photo), runtime_.device);
  const Variable content = encode(pixels);
  lock = {};
  for (size_t index = 0; index < styles.size(); ++index) {
    lock = runtime_.lock_device();
    const Tensor& style = styles[index];
    const Image result = get_batch_image(adain_ ? decode(content, style.to(runtime_.device), alpha, pixels.shape())
                                                : transform(*style.data<int32_t>(), content.value(), alpha),
                                         0);
    lock = {};
    on_result(index, result.size() == photo.size() ? result : resize(result, photo.size()));
  }
}

Tensor Stylizer::stylize(const Tensor& pixels, const Tensor& styles, float alpha) const {
  const Variable content = encode(pixels);
  if (adain_) return decode(content, styles, alpha, pixels.shape());
  const Shard shard = get_shard_for_count(pixels.size(0));
  const int global_count = shard.global_count, net_count = static_cast<int>(transform_nets_.size());
  require_photo_for_each_net(net_count, global_count);
  const auto get_local_start = [&](int net) {
    return std::clamp(global_count * net / net_count - shard.first, 0, shard.count);
  };
  std::vector<Tensor> outputs;
  for (int net = 0; net < net_count; ++net) {
    const int first = get_local_start(net), end = get_local_start(net + 1);
    if (end > first) outputs.push_back(transform(net, content.value().slice(first, end - first), alpha));
  }
  return outputs.size() == 1 ? outputs.front() : concat(outputs);
}

Variable Stylizer::forward(const Variable& photos, const Variable& styles) const {
  if (!adain_) return (*transform_nets_.front())(photos);
  return adain_->decode(adain_->encoder(photos), style_statistics(adain_->encoder(styles)));
}

Variable Stylizer::encode(const Tensor& pixels) const {
  const Variable photos = preprocessing().to_input(pixels, runtime_.precision);
  return adain_ ? adain_->encoder(photos) : photos;
}

Tensor Stylizer::decode(const Variable& content, const Tensor& styles, float alpha, const Shape& image_shape) const {
  return preprocessing().to_pixels(crop_to_shape(adain_->decode(content, styles, alpha), image_shape));
}

Tensor Stylizer::transform(int net, const Tensor& photos, float alpha) const {
  return blend_to_pixels((*transform_nets_.at(net))(photos), photos, alpha, preprocessing());
}

Image Stylizer::ensure_min_size(const Image& image) const {
  const Size size{std::max(image.width, min_size()), std::max(image.height, min_size())};
  return size == image.size() ? image : resize(image, size);
}

void require_photo_for_each_net(int net_count, int photo_count) {
  require<UsageError>(photo_count >= net_count,
                      "{} Johnson nets need one stylized photo each, but a batch has {}; raise batch_size", net_count,
                      photo_count);
}

}  // namespace impasto
