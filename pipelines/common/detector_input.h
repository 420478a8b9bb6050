// Detector input preprocessing. Images are resized and padded to one of a few sizes (shape buckets), which bounds the
// number of convolution plans and lets every step be replayed.
#pragma once

#include "data/image/image.h"
#include "models/preprocessing.h"
#include "tensor/tensor.h"

namespace impasto {

struct ResizePolicy {
  int size = 800;       ///< Target length of the short edge.
  int max_size = 1333;  ///< Upper bound on the long edge; takes precedence over `size`.
  int square_size = 0;  ///< If > 0, first resize to this square, ignoring aspect ratio.
  /// If > 0, as for a ViT, nothing is padded. An image is stretched to the nearest of a few shapes whose edges are
  /// multiples of this, and whose area is about that of a square of `size`.
  int grid_step = 0;

  /// Returns the size at which to decode an image.
  Size get_decode_size(Size original) const;
  /// Returns the size of the image in the network input, before padding.
  Size get_resized_size(Size original) const;
  /// Returns the smallest shape bucket that contains a resized image.
  Size get_padded_size(Size resized) const;
};

/// Resizes `decoded` to `resized_size`, optionally flips it horizontally, and writes it to the top left of
/// `batch[index]`. The padding is the mean color of `preprocessing`, which normalizes to zero.
void copy_to_padded_batch(const Tensor& batch, int index, const Image& decoded, Size resized_size,
                          const Preprocessing& preprocessing, bool is_flipped = false);

}  // namespace impasto
