#pragma once

#include <span>

#include "nn/serialization/model_file.h"
#include "pipelines/tagging/head_formula.h"

namespace impasto {

/// An image gets the tags whose confidence is at least this, unless the user sets another threshold.
inline constexpr float kDefaultMinTagConfidence = 0.5F;

/// Maps a frozen transformer's embedding of an image to tags. It runs on the host, treats each image independently and
/// is thread-safe. fit_tagging_head() computes one.
class TaggingHead {
 public:
  using Parameters = HeadParameters<Tensor>;

  /// Each is float32 {batch_size, class_count} on the host.
  struct Output {
    /// The classes' logits, given that the image has exactly one of them. Their argmax is the forced choice.
    Tensor logits;
    /// The probability that each class is present. A row of a single-label head sums to at most 1, so only the forced
    /// choice can exceed 0.5.
    Tensor confidences;
    /// The logits of a multi-label head's confidences. For a single-label head, those of each class against none.
    Tensor presence_logits;
  };

  /// `parameters` are float32 on the host.
  TaggingHead(Parameters parameters, bool is_multi_label);
  /// Returns parameters of the right shapes, with a temperature of 1 and zeros elsewhere.
  static Parameters make_parameters(int class_count, int term_count, int width);

  /// Returns whether write() stored a head in `file`.
  static bool is_stored_in(const ModelFile& file);
  static TaggingHead read(const ModelFile& file);
  /// Returns the tensors to construct a ModelFile with. Their keys start with "tagging.".
  TensorMap state_dict() const;
  /// Sets the metadata of a file that has state_dict().
  void write(ModelFile& file) const;

  int class_count() const { return parameters_.class_weight.size(0); }
  int width() const { return parameters_.class_weight.size(-1); }
  /// Whether an image may have several tags. Otherwise it has one or none.
  bool is_multi_label() const { return is_multi_label_; }
  const Parameters& parameters() const { return parameters_; }

  /// `embeddings` is float32 {batch_size, width()}, on any device, and need not be normalized.
  Output operator()(const Tensor& embeddings) const;

 private:
  Parameters parameters_;
  bool is_multi_label_;
};

/// Returns the probability that at least one of an image's tags is wrong or missing, from its row of
/// Output::confidences. Corrections of the images with the highest values improve the head most.
float compute_tag_uncertainty(std::span<const float> confidences);

}  // namespace impasto
