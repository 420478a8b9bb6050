// The default method for classes, as a function of embeddings. docs/tagging.md explains it.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "pipelines/common/recipe.h"
#include "pipelines/tagging/tagging_head.h"

namespace impasto {

/// The text tower that belongs to the image embeddings.
struct TextEncoder {
  /// Returns float32 {texts.size(), width} on the host. It is called with hundreds of texts, most of which are the same
  /// in every run, so it should cache them.
  std::function<Tensor(std::span<const std::string> texts)> embed;
  float logit_scale = 0;
};

struct LabeledEmbeddings {
  Tensor embeddings;                   ///< {image_count, width}, or undefined if there are no images.
  std::vector<std::vector<int>> tags;  ///< Each image's class indices. Empty means that it has none of the classes.
};

/// All embeddings are float32 on the host, and need not be normalized.
struct TaggingData {
  /// For each class, its name as the user wrote it, followed by any synonyms.
  std::vector<std::vector<std::string>> class_names;
  /// Without one, as for DINOv2, each class needs a labeled image.
  std::optional<TextEncoder> text_encoder;
  LabeledEmbeddings photos;
  /// Labeled images of the art's own domain. They may also be rows of `art`.
  LabeledEmbeddings corrections;
  Tensor art;  ///< {image_count, width}, or undefined if there are no images.
};

struct ClassDiagnostics {
  /// The weight of the class's name, from 0, where the labeled images contradict it, to 1.
  float name_weight = 0;
  /// The words that stand for the class: its names, narrower words, and words that its labeled images selected.
  std::vector<std::string> words;
  int tagged_count = 0;  ///< The number of artworks that get the tag at kDefaultMinTagConfidence.
};

struct TaggingResult {
  TaggingHead head;
  /// The head's output for the art, to train a student with. Undefined tensors if there is no art.
  TaggingHead::Output art_output;
  std::vector<ClassDiagnostics> classes;
  /// The head's top-1 accuracy on the labeled images, from 0 to 1, if there are any.
  std::optional<float> labeled_accuracy;
};

/// The recipe keys that read_tagging_config() reads.
RecipeSchema make_tagging_schema();

/// make_tagging_schema() describes these, and has their defaults.
struct TaggingConfig {
  int refinement_rounds = 0;
  float name_bias = 0, photo_weight = 0, narrower_weight = 0;
};

TaggingConfig read_tagging_config(Recipe& recipe);

/// The head is single-label if there are photos and no labeled image has several tags. The result is deterministic, so
/// every rank may compute it. Time and memory are linear in the number of images. `observer` gets notes for the user,
/// such as which names were ignored.
TaggingResult fit_tagging_head(const TaggingData& data, const TaggingConfig& config, Observer& observer);

}  // namespace impasto
