// A perceptual hash with real values: the brightness gradients of a 13x13 thumbnail. Unlike an embedding, it tells a
// copy of an image from another image of the same subject.
#pragma once

#include <vector>

#include "base/files.h"

namespace impasto {

inline constexpr int kGradientGridSize = 12;
inline constexpr size_t kGradientDescriptorWidth = size_t{2} * kGradientGridSize * kGradientGridSize;

/// Descriptors are compared by their cosine. Throws UnreadableFile.
std::vector<float> read_gradient_descriptor(const fs::path& file);

}  // namespace impasto
