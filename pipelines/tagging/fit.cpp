#include "pipelines/tagging/fit.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "base/text.h"
#include "pipelines/tagging/adaptation.h"
#include "pipelines/tagging/class_terms.h"
#include "pipelines/tagging/vocabulary.h"

namespace impasto {
namespace {

using Phrases = std::vector<std::vector<std::string>>;

constexpr size_t kMaxListedCount = 10;

int get_width(const TaggingData& data) {
  for (const Tensor* embeddings : {&data.photos.embeddings, &data.corrections.embeddings, &data.art}) {
    if (*embeddings) return embeddings->size(-1);
  }
  require(data.text_encoder.has_value(), "fit_tagging_head: got no images and no text encoder");
  return data.text_encoder->embed(std::vector<std::string>{"art"}).size(-1);
}

Matrix normalize_embeddings(const Tensor& embeddings, int width, const char* description) {
  if (!embeddings) return Matrix::Zero(0, width);
  require(embeddings.shape() == Shape{embeddings.size(0), width},
          "fit_tagging_head: {} has shape {}, expected {{image_count, {}}}", description, embeddings.shape(), width);
  Matrix rows = as_matrix(embeddings);
  require(rows.allFinite(), "fit_tagging_head: {} has an embedding that is not finite", description);
  for (auto row : rows.rowwise()) row.normalize();
  return rows;
}

LabeledImages to_labeled_images(const LabeledEmbeddings& labeled, int class_count, int width, const char* description) {
  LabeledImages images{normalize_embeddings(labeled.embeddings, width, description)};
  require(std::ssize(labeled.tags) == images.size(), "fit_tagging_head: {} has {} embeddings, but tags for {}",
          description, images.size(), labeled.tags.size());
  images.tags = Matrix::Zero(images.size(), class_count);
  for (const auto& [row, tags] : std::views::enumerate(labeled.tags)) {
    for (const int label : tags) {
      require(label >= 0 && label < class_count, "fit_tagging_head: {} has the tag {}, expected 0 to {}", description,
              label, class_count - 1);
      images.tags(row, label) = 1;
    }
  }
  return images;
}

/// Returns the rows of `art` that are not also corrections. The same image has the same embedding.
Matrix select_unlabeled(const Tensor& art, const Tensor& corrections, int width) {
  Matrix rows = normalize_embeddings(art, width, "art");
  if (!art || !corrections) return rows;
  const auto get_bytes = [&](const Tensor& tensor, int row) {
    return std::string_view(static_cast<const char*>(tensor.slice(row, 1).data_ptr()), width * sizeof(float));
  };
  std::unordered_set<std::string_view> corrected;
  for (int row = 0; row < corrections.size(0); ++row) corrected.insert(get_bytes(corrections, row));
  std::vector<int> indices;
  for (int row = 0; row < art.size(0); ++row) {
    if (!corrected.contains(get_bytes(art, row))) indices.push_back(row);
  }
  return rows(indices, Eigen::all);
}

Phrases select_meaningful_names(const TaggingData& data) {
  Phrases phrases(data.class_names.size());
  if (!data.text_encoder) return phrases;
  for (const auto& [names, selected] : std::views::zip(data.class_names, phrases)) {
    for (const std::string& name : names) selected.push_back(to_phrase(name));
    std::erase(selected, "");
  }
  return phrases;
}

/// Corrections are mostly hard cases, so they define a class only if it has neither a name nor photos.
void add_corrections_as_photos(const TaggingData& data, const Phrases& phrases, AdaptationData& images) {
  Eigen::ArrayX<bool> is_needed = Eigen::ArrayX<bool>::Constant(images.corrections.size(), false);
  std::vector<std::string> undefined;
  for (int label = 0; label < std::ssize(phrases); ++label) {
    if (!phrases[label].empty() || images.photos.tags.col(label).any()) continue;
    if (!images.corrections.tags.col(label).any()) undefined.push_back(data.class_names[label].front());
    is_needed = is_needed || images.corrections.tags.col(label).array() > 0;
  }
  require<UsageError>(undefined.empty(),
                      "these classes have neither a name that is a word nor a labeled image: {}; give each a synonym, "
                      "as in \"7: horse\" in a file of --classes, or add --photos of it",
                      join_truncated(undefined, kMaxListedCount));
  // With no photos at all, the images of none of the classes are the only negative examples.
  if (is_needed.any() && images.photos.size() == 0) is_needed.setConstant(true);
  const std::vector<int> rows = nonzero_indices(is_needed);
  for (const auto member : {&LabeledImages::embeddings, &LabeledImages::tags}) {
    Matrix& matrix = images.photos.*member;
    matrix.conservativeResize(matrix.rows() + std::ssize(rows), Eigen::NoChange);
    matrix.bottomRows(std::ssize(rows)) = (images.corrections.*member)(rows, Eigen::all);
  }
}

/// Returns a single term, which favors neither a class nor the background.
ClassTerms make_neutral_terms(const LabeledImages& photos) {
  const int class_count = static_cast<int>(photos.tags.cols());
  require<UsageError>(class_count > 1 || !photos.tags.all(),
                      "a backbone with no text tower needs labeled images of at least two classes, or of none; use "
                      "siglip for a single class");
  ClassTerms terms{TaggingHead::make_parameters(class_count, 1, static_cast<int>(photos.embeddings.cols())),
                   std::vector<ClassDiagnostics>(class_count)};
  as_matrix(terms.parameters.class_terms).setOnes();
  as_matrix(terms.parameters.rival_terms).setOnes();
  return terms;
}

void report_ignored_names(const TaggingData& data, const Phrases& phrases, const ClassTerms& terms,
                          Observer& observer) {
  std::vector<std::string> ignored;
  for (const auto& [names, selected, details] : std::views::zip(data.class_names, phrases, terms.classes)) {
    if (selected.empty() || details.name_weight >= 0.5F) continue;
    ignored.push_back(names.front() + (details.words.empty() ? "" : fmt::format(" (more like {})", details.words[0])));
  }
  if (!ignored.empty()) {
    observer.note(fmt::format("these classes are defined by their photos, which do not match their names: {}",
                              join_truncated(ignored, kMaxListedCount)));
  }
}

std::optional<float> compute_labeled_accuracy(const TaggingHead& head, const TaggingData& data) {
  int correct_count = 0, image_count = 0;
  for (const LabeledEmbeddings* labeled : {&data.photos, &data.corrections}) {
    if (!labeled->embeddings) continue;
    const Tensor logits = head(labeled->embeddings).logits;
    for (const auto& [row, tags] : std::views::enumerate(labeled->tags)) {
      int choice = 0;
      as_matrix(logits).row(row).maxCoeff(&choice);
      correct_count += std::ranges::contains(tags, choice) ? 1 : 0;
      image_count += tags.empty() ? 0 : 1;
    }
  }
  if (image_count == 0) return std::nullopt;
  return static_cast<float>(correct_count) / static_cast<float>(image_count);
}

}  // namespace

RecipeSchema make_tagging_schema() {
  return RecipeSchema()
      .add_int("refinement_rounds", 8, 0, 100, "Rounds of adaptation to the unlabeled art.")
      .add_float("name_bias", 4, 0, 16,
                 "How far the names' logits may be biased. With 0, class sizes are not evened out.")
      .add_float("photo_weight", 1, 0, 100, "The weight of the photos' class means, beside the names.")
      .add_float("narrower_weight", 0.5, 0, 10, "The weight of a class's narrower terms, such as portrait for person.");
}

TaggingConfig read_tagging_config(Recipe& recipe) {
  return {recipe.get_int("refinement_rounds"), recipe.get_float("name_bias"), recipe.get_float("photo_weight"),
          recipe.get_float("narrower_weight")};
}

TaggingResult fit_tagging_head(const TaggingData& data, const TaggingConfig& config, Observer& observer) {
  const int class_count = static_cast<int>(data.class_names.size());
  require(class_count > 0 && std::ranges::none_of(data.class_names, std::ranges::empty),
          "fit_tagging_head: expected at least one class, and a name for each");
  const int width = get_width(data);
  AdaptationData images{to_labeled_images(data.photos, class_count, width, "photos"),
                        to_labeled_images(data.corrections, class_count, width, "corrections"),
                        select_unlabeled(data.art, data.corrections.embeddings, width), Eigen::VectorXf(class_count)};
  const auto has_several_tags = [](const LabeledImages& set) { return (set.tags.rowwise().sum().array() > 1).any(); };
  const bool is_multi_label =
      images.photos.size() == 0 || has_several_tags(images.photos) || has_several_tags(images.corrections);

  const Phrases phrases = select_meaningful_names(data);
  add_corrections_as_photos(data, phrases, images);
  const ClassTerms terms = data.text_encoder
                               ? select_class_terms(phrases, *data.text_encoder, images.photos, is_multi_label, config)
                               : make_neutral_terms(images.photos);
  report_ignored_names(data, phrases, terms, observer);
  for (int label = 0; label < class_count; ++label) images.name_weights[label] = terms.classes[label].name_weight;

  TaggingResult result{.head = adapt_tagging_head({terms.parameters, is_multi_label}, images, config, observer),
                       .classes = terms.classes};
  result.labeled_accuracy = compute_labeled_accuracy(result.head, data);
  if (data.art) {
    result.art_output = result.head(data.art);
    const Eigen::RowVectorXi counts =
        (as_matrix(result.art_output.confidences).array() >= kDefaultMinTagConfidence).cast<int>().colwise().sum();
    for (int label = 0; label < class_count; ++label) result.classes[label].tagged_count = counts[label];
  }
  return result;
}

}  // namespace impasto
