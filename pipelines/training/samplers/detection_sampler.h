#pragma once

#include <optional>

#include "data/augmentation/zoom.h"
#include "data/image_cache.h"
#include "pipelines/common/detector_input.h"
#include "tensor/runtime/replayer.h"

namespace impasto {

class FrozenBackbone;

/// Samples batches of images with their boxes, reshuffled every epoch. Batches are grouped by aspect ratio to minimize
/// padding.
class DetectionSampler {
 public:
  struct Options {
    ResizePolicy resize_policy;
    int batch_size;
    int steps_per_epoch;     ///< Images are repeated if there are too few to fill the epoch.
    float flip_probability;  ///< Of a horizontal flip.
    uint32_t seed;
    size_t cache_bytes;
    std::optional<ZoomRange> zoom_range;  ///< See apply_zoom_augmentation(). Not applied to tokens.
    float min_box_size = 0;  ///< A box whose area is below the square of this, in input pixels, is an ignore region.
    const FrozenBackbone* token_source = nullptr;  ///< If set, batches have its "tokens" instead of "pixels".
  };

  DetectionSampler(const std::string& dataset_name, const std::vector<Sample>& samples, const Options& options,
                   const Preprocessing& preprocessing, Observer& observer);

  /// Returns this rank's shard: "pixels", "sizes", and the "boxes" and "labels" of a kernels::GroundTruth. Images are
  /// padded to the size of the global batch. Not thread-safe.
  TensorMap make_batch(int64_t step) const;

 private:
  Size get_image_padded_size(int image_index) const {
    return options_.resize_policy.get_padded_size(samples_[image_index].size);
  }
  void shuffle_epoch(int64_t epoch) const;

  Options options_;
  Preprocessing preprocessing_;
  std::vector<Sample> samples_;      ///< Their sizes and boxes are in resized image coordinates.
  std::optional<ImageCache> cache_;  ///< Unset with a `token_source`.
  int max_box_count_ = 1;
  mutable int64_t epoch_ = -1;
  mutable std::vector<int> image_indices_, batch_order_;
};

}  // namespace impasto
