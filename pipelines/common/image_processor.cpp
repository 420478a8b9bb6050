#include "pipelines/common/image_processor.h"

#include <algorithm>

#include "data/image/image_file.h"

namespace impasto {
namespace {

constexpr int kDefaultSize = 224, kMaxSize = 4096;
/// A more elongated image is cropped before it is enlarged, to bound its memory.
constexpr int kMaxAspectRatio = 64;

/// Reads {"height": H, "width": W}, or one number for both.
Size read_size(const JsonConfig& config, const std::string& key) {
  if (!config.has_object(key)) {
    const int size = config.get_int(key, kDefaultSize, 1, kMaxSize);
    return {size, size};
  }
  const JsonConfig size = config.get_object(key);
  config.require_value(size.has("height") && size.has("width"), key, "a height and a width");
  return {size.get_int("width", 0, 1, kMaxSize), size.get_int("height", 0, 1, kMaxSize)};
}

Size get_resized_size(const ImageProcessor& processor, Size input) {
  if (!processor.keeps_aspect_ratio) return processor.resized_size;
  const int64_t short_edge = std::min(input.width, input.height), long_edge = std::max(input.width, input.height);
  const int64_t resized_edge = processor.resized_size.width;
  if (short_edge < resized_edge && long_edge > kMaxAspectRatio * short_edge) return input;
  // Rounds down, as transformers does.
  return {static_cast<int>(resized_edge * input.width / short_edge),
          static_cast<int>(resized_edge * input.height / short_edge)};
}

Image crop_resized_image(const ImageProcessor& processor, Image image) {
  const int short_edge = std::min(image.width, image.height);
  if (processor.keeps_aspect_ratio && short_edge < processor.resized_size.width)
    image = resize(center_crop(image, {short_edge, short_edge}), processor.resized_size, processor.interpolation);
  return center_crop(image, {processor.size, processor.size});
}

}  // namespace

ImageProcessor ImageProcessor::parse(const JsonConfig& config, const std::string& architecture) {
  constexpr int kPillowBilinear = 2, kPillowBicubic = 3;
  const bool is_siglip = architecture == "siglip";
  config.require_value(config.get_bool("do_resize", true), "do_resize", "true");
  ImageProcessor processor;
  if (config.get_int("resample", kPillowBicubic, kPillowBilinear, kPillowBicubic) == kPillowBicubic)
    processor.interpolation = Interpolation::bicubic;

  if (config.has_object("size") && config.get_object("size").has("shortest_edge")) {
    processor.keeps_aspect_ratio = true;
    processor.resized_size = read_size(config.get_object("size"), "shortest_edge");
  } else {
    processor.keeps_aspect_ratio = config.has("size") ? !config.has_object("size") : !is_siglip;
    processor.resized_size = read_size(config, "size");
  }

  const bool crops = config.get_bool("do_center_crop", !is_siglip);
  config.require_value(crops || !processor.keeps_aspect_ratio, "size", "a height and a width, without do_center_crop");
  const Size output_size = crops ? read_size(config, "crop_size") : processor.resized_size;
  processor.size = output_size.width;
  config.require_value(output_size.height == processor.size, crops ? "crop_size" : "size", "a square");
  config.require_value(processor.size <= std::min(processor.resized_size.width, processor.resized_size.height),
                       "crop_size", "no larger than size");
  return processor;
}

Image ImageProcessor::read_image(const fs::path& path) const {
  const auto resize_policy = [&](Size input) { return get_resized_size(*this, input); };
  return crop_resized_image(*this, impasto::read_image(path, resize_policy, interpolation));
}

Image ImageProcessor::process_image(const Image& image) const {
  require(image.width > 0 && image.height > 0, "process_image: the image is empty ({}x{})", image.width, image.height);
  return crop_resized_image(*this, resize(image, get_resized_size(*this, image.size()), interpolation));
}

Preprocessing parse_normalization(const JsonConfig& config, const std::string& architecture) {
  std::vector<float> mean(3, 0), stddev(3, 1);
  if (config.get_bool("do_normalize", true)) {
    // DINOv2's processor class is BitImageProcessor, whose defaults are CLIP's.
    const bool is_siglip = architecture == "siglip";
    const std::vector<float> half(3, 0.5F), clip_mean{0.48145466F, 0.4578275F, 0.40821073F},
        clip_stddev{0.26862954F, 0.26130258F, 0.27577711F};
    mean = config.get_rgb("image_mean", is_siglip ? half : clip_mean);
    stddev = config.get_rgb("image_std", is_siglip ? half : clip_stddev);
  }
  const float white =
      255 * (config.get_bool("do_rescale", true) ? config.get_float("rescale_factor", 1 / 255.0F, 1e-6F, 1) : 1);
  kernels::PixelScale scale{};
  for (int channel = 0; channel < 3; ++channel) {
    scale.mean[channel] = mean[channel] / white;
    scale.stddev[channel] = stddev[channel] / white;
  }
  return Preprocessing::from_scale(scale);
}

}  // namespace impasto
