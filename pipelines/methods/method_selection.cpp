#include "pipelines/methods/method_selection.h"

#include <algorithm>

#include "base/text.h"
#include "pipelines/methods/registry.h"

namespace impasto {
namespace {

std::optional<std::string> find_method_name(Recipe recipe) {
  if (!recipe.has("method")) return {};
  recipe.set_schema(RecipeSchema().add_string("method", "auto", "The method"));
  return recipe.get_string("method");
}

/// Returns the method that the recipe names or, failing that, the method of the run that is resumed.
std::optional<std::string> find_requested_method_name(const Recipe& recipe, const RunFolder& run) {
  const std::optional<std::string> name = find_method_name(recipe);
  const std::optional<std::string> stored_name = run.read_stored_recipe().and_then(find_method_name);
  return !name || (name == "auto" && stored_name == "self-training") ? stored_name : name;
}

/// Returns a key of the recipe that the method `name` has and auto lacks.
std::optional<std::string> find_exclusive_key(const AdaptJob& job, const std::string& name) {
  const RecipeSchema& schema = get_method_definition(name, get_method_labels(job.data.photos)).schema;
  const RecipeSchema& auto_schema = get_method_definition("auto", get_method_labels(job.data.photos)).schema;
  for (const auto& [key, value] : job.recipe.values()) {
    if (schema.find_key(key) != nullptr && auto_schema.find_key(key) == nullptr) return key;
  }
  return {};
}

/// Random initialization asks for no pretrained weights, which a classifier's auto would download for its teacher.
bool trains_from_scratch(const AdaptJob& job) {
  const auto backbone = job.recipe.values().find("backbone");
  const auto* name = backbone != job.recipe.values().end() ? std::get_if<std::string>(&backbone->second) : nullptr;
  return name != nullptr && name->starts_with("random:") && !job.recipe.has("teacher") &&
         job.data.photos.labels == Dataset::Labels::classes;
}

/// `is_explicit` tells whether the recipe or the stored run names auto.
std::string resolve_auto(const AdaptJob& job, bool is_explicit) {
  const auto yield_to = [&](const std::string& name, const std::string& reason) {
    job.observer.note(fmt::format("using method {}: {}", name, reason));
    return name;
  };
  if (job.data.photos.samples.empty() || job.data.photos.labels == Dataset::Labels::tags) return "auto";
  if (!is_explicit) {
    // These supply the styles instead of --art.
    if (!job.data.art && (job.data.stylized || job.recipe.has("stylizer"))) return "style";
    if (job.recipe.has("domain_weight"))
      return yield_to("style", "the recipe sets domain_weight, which auto does not support");
  }
  if (const std::optional<std::string> key = find_exclusive_key(job, "self-training"))
    return yield_to("self-training", fmt::format("the recipe sets {}, which auto does not support", *key));
  if (!is_explicit && trains_from_scratch(job))
    return yield_to("self-training",
                    "the backbone is not pretrained; --method auto trains it with a pretrained teacher");
  return "auto";
}

}  // namespace

const MethodDefinition& choose_method(const AdaptJob& job) {
  const std::optional<std::string> name = find_requested_method_name(job.recipe, job.run);
  return get_method_definition(name && name != "auto" ? *name : resolve_auto(job, name.has_value()),
                               get_method_labels(job.data.photos));
}

void validate_adapt_recipe(const Recipe& recipe, const RunFolder& run) {
  const std::optional<std::string> name = find_requested_method_name(recipe, run);
  std::vector<std::string> candidates{name.value_or("auto")}, all_names;
  if (candidates.front() == "auto") candidates.emplace_back("self-training");
  if (!name) candidates.emplace_back("style");
  std::vector<RecipeSchema> schemas;
  for (const MethodDefinition& definition : get_method_definitions()) {
    if (std::ranges::contains(candidates, definition.name))
      schemas.push_back(definition.make_run_schema().add_string("method", "auto", "The method"));
    if (!std::ranges::contains(all_names, definition.name)) all_names.push_back(definition.name);
  }
  require<UsageError>(!schemas.empty(), "method must be one of {}, not \"{}\"",
                      join_truncated(all_names, all_names.size()), name.value_or(""));
  recipe.validate(schemas, name ? "method " + *name : "the default method");
}

}  // namespace impasto
