#include "pipelines/adapt.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"
#include "data/merging.h"
#include "pipelines/evaluation/classification_metrics.h"

namespace impasto {
namespace {

using Labels = Dataset::Labels;
using Stylized = MethodDefinition::Stylized;

/// A run that has already started may continue with unused annotations, as when some of its images were deleted.
void require_used_annotations(const AdaptJob& job) {
  if (job.run.read_stored_recipe()) return;
  require_used_annotations(job.data.photos, "--photos");
  if (job.data.stylized) require_used_annotations(*job.data.stylized, "--stylized");
  if (job.data.validation) require_used_annotations(*job.data.validation, "--val");
}

/// config.toml does not record synonyms and identifiers, but the model depends on them.
void require_same_class_details(const AdaptData& data, const RunFolder& run) {
  ClassList detailed = data.class_details;
  std::erase_if(detailed, [](const ClassInfo& info) { return info.synonyms.empty() && info.identifier.empty(); });
  const auto checksum = static_cast<int>(compute_checksum(format_class_list(detailed)));
  require(
      run.inputs->pin_count("class_details", checksum) == checksum,
      "cannot resume {}: the synonyms or identifiers in --classes have changed. Restore them, or use a new output path",
      run.path.string());
}

const MethodDefinition& select_method(const AdaptJob& job) {
  require_used_annotations(job);
  require(job.data.photos.labels != Labels::none,
          "the photos have no class labels or boxes: use one subdirectory per class, a list of files and classes, "
          "COCO JSON, a VOC directory or YOLO labels");
  const MethodDefinition& definition = choose_method(job);
  if (job.recipe.has("method")) job.recipe.set("method", definition.name);  // It may have been auto.
  return definition;
}

void validate_data(const AdaptData& data, const MethodDefinition& definition) {
  if (!definition.supports_tags) {
    require<UsageError>(!data.photos.samples.empty(), "method {} needs --photos; only auto works from class names",
                        definition.name);
    require_single_labels(data.photos, "--photos");
  }
  if (data.stylized) require_single_labels(*data.stylized, "--stylized");
  require<UsageError>(get_method_labels(data.photos) == definition.labels, "method {} needs photos with {}",
                      definition.name, definition.labels == Labels::classes ? "class labels" : "boxes");
  if (data.stylized && definition.stylized == Stylized::rejected) {
    std::vector<std::string> supported;
    for (const MethodDefinition& other : get_method_definitions()) {
      if (other.labels == definition.labels && other.stylized == Stylized::used) supported.push_back(other.name);
    }
    fail<UsageError>("method {} does not support --stylized; methods that do: {}", definition.name,
                     join_truncated(supported, supported.size()));
  }
  // Fail on unknown classes before training starts.
  Observer silent_observer;
  if (data.validation && definition.labels == Labels::classes)
    match_evaluation_labels(*data.validation, describe_classes(data.photos.classes, data.class_details),
                            silent_observer);
}

/// Adds the datasets that influence training to `inputs`, and returns them as they were when the run started.
AdaptData record_inputs(const AdaptData& data, const MethodDefinition& definition, InputManifest& inputs,
                        Observer& observer) {
  constexpr auto kDeferred = InputManifest::Checksums::deferred;
  const bool is_source_only = definition.stylized == Stylized::ignored;
  const auto record = [&](const char* name, const std::optional<Dataset>& dataset, bool is_used, auto... checksums) {
    return dataset && is_used ? inputs.add_dataset(name, *dataset, observer, checksums...) : dataset;
  };
  return {inputs.add_dataset("photos", data.photos, observer), record("art", data.art, !is_source_only, kDeferred),
          record("stylized", data.stylized, !is_source_only),
          record("validation", data.validation, definition.labels == Labels::boxes, kDeferred), data.class_details};
}

/// A run keeps the settings that it started with, even if a default has changed since.
void inherit_stored_recipe(const AdaptJob& job, const MethodDefinition& definition) {
  const Recipe stored = job.run.read_stored_recipe().value_or(Recipe());
  // Another method's keys would cause a less helpful error than train()'s list of differences.
  const bool has_same_method = stored.has("method") && stored.values().at("method") == RecipeValue(definition.name);
  job.recipe.inherit_from(has_same_method ? stored : Recipe());
}

}  // namespace

std::unique_ptr<Method> make_method(const AdaptJob& job, const MethodDefinition& definition) {
  validate_data(job.data, definition);
  const RecipeSchema schema = definition.make_run_schema();
  job.recipe.validate({schema}, "method " + definition.name);
  job.recipe.set_schema(schema);
  job.recipe.get_string("method");  // Adds it to the resolved configuration.
  return definition.factory(job);
}

std::unique_ptr<Method> make_method(const AdaptJob& job) { return make_method(job, select_method(job)); }

TrainingSummary adapt(const AdaptJob& job, const MethodDefinition& definition) {
  job.run.check_usable();
  require_used_annotations(job);
  validate_data(job.data, definition);
  inherit_stored_recipe(job, definition);
  job.observer.note(fmt::format("method: {}", definition.name));
  const RunFolder run = job.run.with_stored_inputs();
  const AdaptData data = record_inputs(job.data, definition, *run.inputs, job.observer);
  require_same_class_details(data, run);
  const std::unique_ptr<Method> method = make_method({data, job.recipe, run, job.runtime, job.observer}, definition);
  TrainingSummary summary = train(*method, job.recipe, run, job.runtime, job.observer, data.class_details);
  summary.method = definition.name;
  return summary;
}

TrainingSummary adapt(const AdaptJob& job) { return adapt(job, select_method(job)); }

}  // namespace impasto
