#pragma once

#include "pipelines/training/adapt_job.h"

namespace impasto {

/// All that is known about an adaptation method before it is constructed. Pass one to adapt(), or list it in
/// registry.cpp to make it available by name.
struct MethodDefinition {
  /// How the method handles AdaptData::stylized.
  enum class Stylized { rejected, used, ignored };

  std::string name;
  std::string description;  ///< One line, for --help.
  Dataset::Labels labels;   ///< Label type of the photos: classes train a classifier, boxes a detector.
  RecipeSchema schema;
  /// Called with a validated recipe that has `schema`.
  std::function<std::unique_ptr<Method>(const AdaptJob&)> factory;
  Stylized stylized = Stylized::rejected;
  /// Whether a photo may have several classes or none, and a class may have no photos.
  bool supports_tags = false;

  /// Returns `schema` plus the key `method`, which config.toml records.
  RecipeSchema make_run_schema() const { return RecipeSchema(schema).add_choice("method", {name}, description); }
};

/// Returns the MethodDefinition::labels of the methods that can train on `photos`.
inline Dataset::Labels get_method_labels(const Dataset& photos) {
  return photos.labels == Dataset::Labels::tags ? Dataset::Labels::classes : photos.labels;
}

/// The factory of a method whose constructor takes only the job.
template <class MethodType, class Job = AdaptJob>
std::unique_ptr<Method> construct_method(const Job& job) {
  return std::make_unique<MethodType>(job);
}

}  // namespace impasto
