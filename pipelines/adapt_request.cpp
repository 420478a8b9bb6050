#include "pipelines/adapt_request.h"

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"
#include "data/merging.h"

namespace impasto {
namespace {

using Labels = Dataset::Labels;

/// Gives `photos` the listed classes. A class without labeled images is tagged by its name, unless the list also omits
/// one of the photos' classes, which suggests a misspelling.
void apply_class_list(Dataset& photos, const std::vector<std::string>& names, const std::string& description) {
  const auto is_listed = [&](int label) {
    return std::ranges::contains(names, case_fold(photos.classes[label]), case_fold);
  };
  const auto has_only_listed_classes = [&](const Sample& sample) {
    return sample.is_correction || std::ranges::all_of(get_class_labels(sample), is_listed);
  };
  const bool labels_images = photos.labels == Labels::classes || photos.labels == Labels::tags;
  if (labels_images && std::ranges::all_of(photos.samples, has_only_listed_classes)) {
    set_classes(photos, names);
  } else {
    select_classes(photos, names, description);
  }
}

Dataset open_photos(const AdaptRequest& request, const std::vector<std::string>& class_names, Observer& observer) {
  if (request.photos.empty()) {
    require<UsageError>(!class_names.empty(), "--photos or --classes is required");
    require<UsageError>(request.images.empty() && request.split.empty(), "--images and --split need --photos");
    return {.labels = Labels::classes, .classes = class_names};
  }
  Dataset photos =
      open_datasets({request.photos.begin(), request.photos.end()},
                    {.images = request.images, .split = request.split, .excluded = request.run.path}, observer);
  if (!class_names.empty()) apply_class_list(photos, class_names, join_truncated(request.photos, 3));
  return photos;
}

/// A classifier may be evaluated on some of its classes.
Dataset open_validation_data(const AdaptRequest& request, const std::vector<std::string>& class_names,
                             Labels photo_labels, Observer& observer) {
  Dataset data = open_dataset(request.validation, {request.validation_images, request.validation_split}, observer);
  if (class_names.empty()) return data;
  if (photo_labels == Labels::boxes) select_classes(data, class_names, request.validation);
  if (data.labels != Labels::classes && data.labels != Labels::tags) return data;
  const std::string all_classes = join_truncated(data.classes, 20);
  set_classes(data, class_names);
  require<UsageError>(!data.samples.empty(), "{} has none of the --classes; it has {}", request.validation,
                      all_classes);
  return data;
}

/// Returns the short edge at which to request the art from a IIIF server.
int choose_art_size(const Recipe& recipe, Labels labels) {
  constexpr int kMaxDefaultDetectorSize = 800;
  if (!recipe.has("size")) return labels == Labels::boxes ? kMaxDefaultDetectorSize : kDefaultIiifShortEdge;
  return std::max(kDefaultIiifShortEdge, static_cast<int>(std::get<double>(recipe.values().at("size"))));
}

}  // namespace

AdaptResult run_adapt(const AdaptRequest& request, const Runtime& runtime, Observer& observer) {
  require<UsageError>(request.run.checkpoint_seconds >= 0, "--checkpoint-every must be 0 or more, got {}",
                      request.run.checkpoint_seconds);
  Recipe recipe = request.recipe;
  validate_adapt_recipe(recipe, request.run);
  AdaptData data;
  if (!request.classes.empty()) data.class_details = read_class_list(request.classes);
  const std::vector<std::string> class_names = get_class_names(data.class_details);
  data.photos = open_photos(request, class_names, observer);
  if (!request.art.empty())
    data.art = open_pictures(request.art, request.run.path, &observer, choose_art_size(recipe, data.photos.labels));
  if (!request.stylized.empty()) data.stylized = open_dataset(request.stylized, {.classes = class_names}, observer);
  if (!request.validation.empty())
    data.validation = open_validation_data(request, class_names, data.photos.labels, observer);
  if (request.allows_unused_annotations) {
    data.photos.usage = {};
    if (data.stylized) data.stylized->usage = {};
    if (data.validation) data.validation->usage = {};
  }

  AdaptResult result{adapt({data, recipe, request.run, runtime, observer})};
  if (data.validation) {
    const EvaluationOutputs outputs{format_dataset_name(request.validation, request.validation_split, class_names)};
    result.evaluation =
        evaluate_model(ModelFile::read(result.training.model), *data.validation, outputs, runtime, observer);
  }
  return result;
}

}  // namespace impasto
