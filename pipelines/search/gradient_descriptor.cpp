#include "pipelines/search/gradient_descriptor.h"

#include <cmath>

#include "data/image/image_file.h"

namespace impasto {

std::vector<float> read_gradient_descriptor(const fs::path& file) {
  const Image thumbnail = read_image(file, [](Size) { return Size{kGradientGridSize + 1, kGradientGridSize + 1}; });
  const auto get_brightness = [&](int x, int y) {
    const uint8_t* pixel = thumbnail.pixel(x, y);
    return static_cast<float>(pixel[0] + pixel[1] + pixel[2]);
  };
  std::vector<float> descriptor;
  descriptor.reserve(kGradientDescriptorWidth);
  for (int y = 0; y < kGradientGridSize; ++y) {
    for (int x = 0; x < kGradientGridSize; ++x) {
      for (const float neighbor : {get_brightness(x + 1, y), get_brightness(x, y + 1)}) {
        const float gradient = neighbor - get_brightness(x, y);
        // The square root keeps one strong edge, such as a frame, from dominating.
        descriptor.push_back(std::copysign(std::sqrt(std::abs(gradient)), gradient));
      }
    }
  }
  descriptor.back() = 1;  // Gives a blank image a direction, so that it matches its copies.
  return descriptor;
}

}  // namespace impasto
