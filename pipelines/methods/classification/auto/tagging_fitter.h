#pragma once

#include "pipelines/inference/embedders.h"
#include "pipelines/tagging/fit.h"
#include "pipelines/training/adapt_job.h"

namespace impasto {

struct FittedTagger {
  TaggingResult result;
  std::vector<size_t> art_indices;  ///< The readable artworks: one for each row of result.art_output.

  Metrics compute_diagnostics(const std::vector<std::string>& classes) const;
};

/// Embeds a job's class names and images with a frozen transformer, and fits a TaggingHead to them.
class TaggingFitter {
 public:
  /// Downloads the transformer that the recipe's `backbone_key` names. The job's data and observer must outlive this
  /// object.
  TaggingFitter(const AdaptJob& job, const std::string& backbone_key);

  /// Skips unreadable images. Collective.
  FittedTagger fit(const std::vector<Sample>& art) const;
  ModelFile to_model_file(const TaggingHead& head) const;

 private:
  /// Returns one row for each readable sample, or an undefined tensor, and appends their indices to `indices`.
  Tensor embed_samples(const std::vector<Sample>& samples, const char* description, std::vector<size_t>& indices) const;
  LabeledEmbeddings embed_labeled_images(bool selects_corrections) const;

  const Dataset& photos_;
  Observer& observer_;
  ClassList classes_;
  TaggingConfig config_;
  std::string backbone_;
  ImageEmbedder image_embedder_;
  std::optional<TextEmbedder> text_embedder_;
};

}  // namespace impasto
