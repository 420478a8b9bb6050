// Embeddings of images and texts from a frozen transformer, through the embedding cache (docs/searching.md). Each class
// takes any `name` that ModelSource does, and reads only its own tower's weights, on the first cache miss. Under MPI,
// the constructors are collective.
#pragma once

#include <span>

#include "data/dataset.h"
#include "data/text/tokenizer.h"
#include "models/transformer/text_transformer.h"
#include "pipelines/common/pretrained.h"
#include "pipelines/common/runtime.h"

namespace impasto {

using EmbeddingCallback = std::function<void(size_t index, const std::vector<float>& embedding)>;

/// Thread-safe, and cheap to copy. The embeddings are not normalized.
class ImageEmbedder {
 public:
  ImageEmbedder(const std::string& name, const Runtime& runtime, Observer& observer);

  int width() const;
  const BackboneConfig& config() const;
  const ImageProcessor& image_processor() const;
  /// Covers the weights file's contents, the architecture and the preprocessing, but no path, device or precision.
  uint64_t weights_checksum() const;
  /// Loads the weights if necessary. If the runtime allows quantization, the network cannot be saved or exported.
  const Backbone& backbone() const;

  /// From uint8 {batch_size, height, width, 3} to float32 {batch_size, width()}, on the runtime's device. Not cached.
  Tensor embed(const Tensor& pixels) const;

  /// Returns float32 {images.size(), width()} on the host. The images have any size. Not cached, and not collective.
  Tensor embed_images(std::span<const Image> images) const;

  /// Calls on_result(sample index, embedding) for each readable file, in order, on the calling thread, and reports the
  /// others to `observer`. Under MPI the ranks share the work, and each receives every result. Embeddings are cached as
  /// they are computed, so an interrupted call resumes when it is repeated.
  void embed_files(std::span<const Sample> samples, const EmbeddingCallback& on_result, Observer& observer) const;

  /// Like embed_files(), for images that the caller derives, such as stylized photos. keys[index] must determine the
  /// image: include the checksums of its source files and every parameter. make_image(index) is called only on a cache
  /// miss, on any thread of any rank. It returns an image of any size, or throws UnreadableFile.
  void embed_derived(std::span<const std::string> keys, const std::function<Image(size_t)>& make_image,
                     const EmbeddingCallback& on_result, Observer& observer) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

/// SigLIP's text tower. The logit of an image and a text is logit_scale() * their embeddings' cosine + logit_bias().
/// Thread-safe, and cheap to copy.
class TextEmbedder {
 public:
  TextEmbedder(const std::string& name, const Runtime& runtime, Observer& observer);

  int width() const;
  float logit_scale() const;
  float logit_bias() const;

  /// Returns int32 {texts.size(), token_count} on the host. A text that is too long is truncated.
  Tensor tokenize(std::span<const std::string> texts) const;
  /// Returns float32 {texts.size(), width()} on the host, not normalized. Collective: the ranks share the work.
  Tensor embed(std::span<const std::string> texts, Observer& observer) const;
  /// The same, without progress reports.
  Tensor embed(std::span<const std::string> texts) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace impasto
