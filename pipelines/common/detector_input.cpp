#include "pipelines/common/detector_input.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "models/detection/feature_pyramid.h"

namespace impasto {
namespace {

/// Returns the shape of about `size` x `size` cells, up to four times as long as wide, that distorts `original` least.
Size choose_grid(Size original, int size) {
  const auto [shorter, longer] = std::minmax(original.width, original.height);
  const auto get_distortion = [&](Size grid) {
    return std::abs(std::log(1.0 * grid.width * shorter / grid.height / longer));
  };
  Size best{size, size};
  for (int short_edge = size - 1; 2 * short_edge >= size; --short_edge) {
    const Size grid{(size * size + short_edge / 2) / short_edge, short_edge};
    if (get_distortion(grid) < get_distortion(best)) best = grid;
  }
  return original.width >= original.height ? best : Size{best.height, best.width};
}

}  // namespace

Size ResizePolicy::get_decode_size(Size original) const {
  return square_size > 0 ? Size{square_size, square_size} : get_resized_size(original);
}

Size ResizePolicy::get_resized_size(Size original) const {
  if (square_size > 0) return {size, size};
  if (grid_step > 0) {
    const Size grid = choose_grid(original, size / grid_step);
    return {grid.width * grid_step, grid.height * grid_step};
  }
  const auto [shorter, longer] = std::minmax(original.width, original.height);
  const bool is_long_edge_limited = int64_t{longer} * size > int64_t{shorter} * max_size;
  const int source_length = is_long_edge_limited ? longer : shorter,
            target_length = is_long_edge_limited ? max_size : size;
  const auto scale_length = [&](int length) {
    return std::max(static_cast<int>(int64_t{length} * target_length / source_length), 1);
  };
  return {scale_length(original.width), scale_length(original.height)};
}

Size ResizePolicy::get_padded_size(Size resized) const {
  if (grid_step > 0) return resized;
  const auto align_length = [](int length) { return static_cast<int>(round_up(length, FeaturePyramid::kSizeDivisor)); };
  const auto get_bucket_length = [&](int length) {
    for (const int bucket_length : {size, size * 4 / 3, size * 3 / 2}) {  // The most common aspect ratios.
      if (length <= align_length(bucket_length)) return align_length(std::min(bucket_length, max_size));
    }
    return align_length(max_size);
  };
  return {get_bucket_length(resized.width), get_bucket_length(resized.height)};
}

void copy_to_padded_batch(const Tensor& batch, int index, const Image& decoded, Size resized_size,
                          const Preprocessing& preprocessing, bool is_flipped) {
  const int height = batch.size(1), width = batch.size(2);
  require(resized_size.width <= width && resized_size.height <= height,
          "copy_to_padded_batch: image size {}x{} exceeds batch shape {}", resized_size.width, resized_size.height,
          batch.shape());
  const Image resized = decoded.size() == resized_size ? Image() : resize(decoded, resized_size);
  const Image& image = resized.rgb.empty() ? decoded : resized;
  const std::array<uint8_t, 3> padding_color = preprocessing.get_mean_color();

  auto* destination = batch.slice(index, 1).data<uint8_t>();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x, destination += 3) {
      const bool is_inside = y < resized_size.height && x < resized_size.width;
      std::memcpy(destination,
                  is_inside ? image.pixel(is_flipped ? resized_size.width - 1 - x : x, y) : padding_color.data(), 3);
    }
  }
}

}  // namespace impasto
