#include "pipelines/methods/classification/auto/tagging_fitter.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "pipelines/inference/tagging_model.h"

namespace impasto {
namespace {

/// SigLIP's image tower can also be saved alone, as a siglip_vision_model.
bool has_text_tower(const std::string& backbone, const BackboneConfig& config) {
  return config.transformer_config.value().get_string("model_type") == "siglip" && !backbone.starts_with("random:");
}

void require_image_for_each_class(const Dataset& photos, const std::string& backbone) {
  std::vector<std::string> missing = photos.classes;
  for (const Sample& sample : photos.samples) {
    for (const int label : get_class_labels(sample)) missing[label].clear();
  }
  std::erase(missing, "");
  require<UsageError>(missing.empty(),
                      "{} has no text tower, so it needs --photos of each class, and there are none of {}; to tag by "
                      "class names, use siglip",
                      backbone, join_truncated(missing, 10));
}

}  // namespace

Metrics FittedTagger::compute_diagnostics(const std::vector<std::string>& classes) const {
  Metrics diagnostics;
  if (result.labeled_accuracy) diagnostics.emplace_back("labeled_accuracy", *result.labeled_accuracy);
  if (art_indices.empty()) return diagnostics;
  const auto is_tag = [](float confidence) { return confidence >= kDefaultMinTagConfidence; };
  const auto has_tag = [&](const auto& row) { return std::ranges::any_of(row, is_tag); };
  const auto to_fraction = [&](int64_t count) {
    return static_cast<double>(count) / static_cast<double>(art_indices.size());
  };
  const std::vector<float> confidences = result.art_output.confidences.to_floats();
  diagnostics.emplace_back(
      "art_tagged", to_fraction(std::ranges::count_if(confidences | std::views::chunk(classes.size()), has_tag)));
  for (const auto& [name, details] : std::views::zip(classes, result.classes))
    diagnostics.emplace_back("share_of_" + name, to_fraction(details.tagged_count));
  return diagnostics;
}

TaggingFitter::TaggingFitter(const AdaptJob& job, const std::string& backbone_key)
    : photos_(job.data.photos),
      observer_(job.observer),
      classes_(describe_classes(photos_.classes, job.data.class_details)),
      config_(read_tagging_config(job.recipe)),
      backbone_(job.recipe.get_string(backbone_key)),
      image_embedder_(backbone_, job.runtime, job.observer) {
  if (has_text_tower(backbone_, image_embedder_.config())) {
    text_embedder_.emplace(backbone_, job.runtime, observer_);
  } else {
    require_image_for_each_class(photos_, backbone_);
  }
}

Tensor TaggingFitter::embed_samples(const std::vector<Sample>& samples, const char* description,
                                    std::vector<size_t>& indices) const {
  if (samples.empty()) return {};
  observer_.note(fmt::format("embedding the {} ({})", description, samples.size()));
  const Tensor rows =
      Tensor::empty({static_cast<int>(samples.size()), image_embedder_.width()}, DType::f32, Device::cpu);
  int row_count = 0;
  const auto append_row = [&](size_t index, const std::vector<float>& embedding) {
    rows.slice(row_count++, 1).upload(embedding.data());
    indices.push_back(index);
  };
  image_embedder_.embed_files(samples, append_row, observer_);
  require(row_count > 0, "none of the {} can be read", description);
  return rows.slice(0, row_count);
}

LabeledEmbeddings TaggingFitter::embed_labeled_images(bool selects_corrections) const {
  std::vector<Sample> samples = photos_.samples;
  std::erase_if(samples, [&](const Sample& sample) { return sample.is_correction != selects_corrections; });
  std::vector<size_t> indices;
  LabeledEmbeddings labeled{embed_samples(samples, selects_corrections ? "corrections" : "photos", indices)};
  for (const size_t index : indices) labeled.tags.push_back(get_class_labels(samples[index]));
  return labeled;
}

FittedTagger TaggingFitter::fit(const std::vector<Sample>& art) const {
  TaggingData data{.photos = embed_labeled_images(false), .corrections = embed_labeled_images(true)};
  std::vector<size_t> art_indices;
  data.art = embed_samples(art, "art", art_indices);
  for (const ClassInfo& info : classes_) data.class_names.emplace_back(1, info.name).append_range(info.synonyms);
  if (text_embedder_) {
    data.text_encoder = {[&](std::span<const std::string> texts) { return text_embedder_->embed(texts, observer_); },
                         text_embedder_->logit_scale()};
  }
  return {fit_tagging_head(data, config_, observer_), std::move(art_indices)};
}

ModelFile TaggingFitter::to_model_file(const TaggingHead& head) const {
  return make_tagging_model_file(head, classes_, backbone_, image_embedder_);
}

}  // namespace impasto
