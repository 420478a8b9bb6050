// The `adapt` command as a function of paths.
#pragma once

#include "pipelines/adapt.h"
#include "pipelines/evaluate.h"

namespace impasto {

/// The command's options. An empty value stands for an option that was not given.
struct AdaptRequest {
  std::vector<std::string> photos;   ///< Labeled datasets, which are merged, and tables of corrections.
  std::string images, split;         ///< DataOptions of the first of `photos`.
  std::vector<std::string> classes;  ///< Class names, or the path of one class list.
  std::string art, stylized;
  std::string validation, validation_images, validation_split;
  bool allows_unused_annotations = false;
  Recipe recipe;
  RunFolder run;
};

struct AdaptResult {
  TrainingSummary training;
  std::optional<Evaluation> evaluation;  ///< Set if the request has `validation`.
};

/// Validates the recipe, opens the datasets, calls adapt(), and evaluates the model.
AdaptResult run_adapt(const AdaptRequest& request, const Runtime& runtime, Observer& observer);

}  // namespace impasto
