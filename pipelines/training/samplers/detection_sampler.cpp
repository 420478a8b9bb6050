#include "pipelines/training/samplers/detection_sampler.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/random.h"
#include "data/image/image_file.h"
#include "distributed/sharding.h"
#include "kernels/detection/targets/labels.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/inference/frozen_backbone.h"

namespace impasto {
namespace {

std::vector<Sample> make_resized_samples(const std::string& dataset_name, std::vector<Sample> samples,
                                         const ResizePolicy& resize_policy, Observer& observer) {
  std::vector<Size> sizes(samples.size());
  std::vector<std::vector<Annotation>> annotations(samples.size());
  const auto resize_annotations = [&](size_t index) {
    sizes[index] = resize_policy.get_resized_size(read_image_size(samples[index].file));
    annotations[index] = get_resized_annotations(samples[index], sizes[index]);
  };
  const std::vector<uint8_t> is_readable = for_each_readable_sharded("reading the image sizes of " + dataset_name,
                                                                     samples.size(), resize_annotations, observer);
  all_gather_results(sizes);
  all_gather_results(annotations);
  std::vector<Sample> resized;
  for (size_t index = 0; index < samples.size(); ++index) {
    samples[index].size = sizes[index];
    samples[index].annotations = std::move(annotations[index]);
    if (is_readable[index] != 0) resized.push_back(std::move(samples[index]));
  }
  return resized;
}

/// Fills the cache of `backbone`, and returns the samples that can be read.
std::vector<Sample> encode_samples(const std::string& dataset_name, const std::vector<Sample>& samples,
                                   const FrozenBackbone& backbone, Observer& observer) {
  const auto encode = [&](size_t index) { backbone.read_tokens(samples[index].file, samples[index].size); };
  const std::vector<uint8_t> is_readable =
      for_each_readable_sharded("encoding " + dataset_name, samples.size(), encode, observer);
  std::vector<Sample> readable;
  for (size_t index = 0; index < samples.size(); ++index) {
    if (is_readable[index] != 0) readable.push_back(samples[index]);
  }
  require(!readable.empty(), "none of the {} can be read", dataset_name);
  return readable;
}

void ignore_small_boxes(const std::string& dataset_name, std::vector<Sample>& samples, float min_size,
                        Observer& observer) {
  size_t box_count = 0, small_count = 0;
  for (Sample& sample : samples) {
    for (Annotation& annotation : sample.annotations) {
      if (annotation.crowd || annotation.difficult) continue;
      annotation.difficult = Rect::from_box(annotation.box).area() < min_size * min_size;
      ++box_count;
      small_count += annotation.difficult ? 1 : 0;
    }
  }
  require<UsageError>(2 * small_count <= box_count,
                      "{} of the {} boxes of the {} are under {} pixels in the network's input, too small for a ViT; "
                      "raise size, or use --backbone resnet18",
                      small_count, box_count, dataset_name, min_size);
  if (small_count > 0)
    observer.note(fmt::format("{} of the {} boxes of the {} are ignored: they are under {} pixels at this size",
                              small_count, box_count, dataset_name, min_size));
}

}  // namespace

DetectionSampler::DetectionSampler(const std::string& dataset_name, const std::vector<Sample>& samples,
                                   const Options& options, const Preprocessing& preprocessing, Observer& observer)
    : options_(options),
      preprocessing_(preprocessing),
      samples_(make_resized_samples(dataset_name, samples, options.resize_policy, observer)) {
  ignore_small_boxes(dataset_name, samples_, options.min_box_size, observer);
  if (options.token_source != nullptr) {
    samples_ = encode_samples(dataset_name, samples_, *options.token_source, observer);
  } else {
    const auto get_decode_size = [policy = options.resize_policy](Size original) {
      return policy.get_decode_size(original);
    };
    samples_ = cache_.emplace(dataset_name, samples_, get_decode_size, options.cache_bytes, observer).samples();
  }
  for (const Sample& sample : samples_)
    max_box_count_ = std::max(max_box_count_, static_cast<int>(sample.annotations.size()));
}

void DetectionSampler::shuffle_epoch(int64_t epoch) const {
  Random random(options_.seed, RngStreamId("boxed pictures"), static_cast<uint32_t>(epoch));
  const std::vector<int> order = random.permutation(static_cast<int>(samples_.size()));
  image_indices_.resize(options_.steps_per_epoch * options_.batch_size);
  for (size_t position = 0; position < image_indices_.size(); ++position)
    image_indices_[position] = order[position % order.size()];
  std::ranges::stable_sort(image_indices_, {}, [&](int image_index) {
    return get_image_padded_size(image_index).width - get_image_padded_size(image_index).height;
  });
  batch_order_ = random.permutation(options_.steps_per_epoch);
  epoch_ = epoch;
}

TensorMap DetectionSampler::make_batch(int64_t step) const {
  const Shard shard = get_local_shard(options_.batch_size);
  const int local_batch_size = shard.count;
  if (step / options_.steps_per_epoch != epoch_) shuffle_epoch(step / options_.steps_per_epoch);
  const int* indices = &image_indices_[batch_order_[step % options_.steps_per_epoch] * shard.global_count];
  Size padded_size;
  for (int batch_index = 0; batch_index < shard.global_count; ++batch_index) {
    const Size image_padded_size = get_image_padded_size(indices[batch_index]);
    padded_size = {std::max(padded_size.width, image_padded_size.width),
                   std::max(padded_size.height, image_padded_size.height)};
  }

  const Tensor pixels = cache_ ? make_empty_image_batch(local_batch_size, padded_size) : Tensor();
  std::vector<Tensor> tokens(local_batch_size);
  std::vector<uint8_t> flips(local_batch_size);
  std::vector<float> sizes(2 * local_batch_size), corners(4 * local_batch_size * max_box_count_);
  std::vector<int32_t> labels(local_batch_size * max_box_count_);
  parallel_for(local_batch_size, [&](int64_t batch_index) {
    const int image_index = indices[shard.first + batch_index];
    const Sample& sample = samples_[image_index];
    const bool is_flipped = Random(options_.seed, RngStreamId("flip"), step, shard.first + batch_index)
                                .bernoulli(options_.flip_probability);
    std::vector<Annotation> annotations = sample.annotations;
    if (cache_) {
      std::shared_ptr<const Image> image = cache_->get_image(image_index);
      if (options_.zoom_range) {
        const Random random(options_.seed, RngStreamId("distortion"), step, shard.first + batch_index);
        image = std::make_shared<const Image>(
            apply_zoom_augmentation(*image, sample.size, annotations, *options_.zoom_range, random));
      }
      copy_to_padded_batch(pixels, static_cast<int>(batch_index), *image, sample.size, preprocessing_, is_flipped);
    } else {
      tokens[batch_index] = options_.token_source->read_tokens(sample.file, sample.size);
      flips[batch_index] = is_flipped ? 1 : 0;
    }
    sizes[2 * batch_index] = sample.size.height;
    const float width = sizes[2 * batch_index + 1] = sample.size.width;
    int64_t box_index = batch_index * max_box_count_;
    for (const Annotation& annotation : annotations) {
      const Box& box = annotation.box;
      const std::array output_box{is_flipped ? width - box.right : box.left, box.top,
                                  is_flipped ? width - box.left : box.right, box.bottom};
      std::ranges::copy(output_box, &corners[4 * box_index]);
      labels[box_index++] = annotation.crowd || annotation.difficult ? kernels::kIgnored : annotation.label + 1;
    }
  });
  return {{cache_ ? "pixels" : "tokens",
           cache_ ? pixels : options_.token_source->make_token_batch(tokens, flips, padded_size)},
          {"sizes", Tensor::from_vector({local_batch_size, 2}, sizes)},
          {"boxes", Tensor::from_vector({local_batch_size, max_box_count_, 4}, corners)},
          {"labels", Tensor::from_vector({local_batch_size, max_box_count_}, labels)}};
}

}  // namespace impasto
