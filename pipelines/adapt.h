#pragma once

#include "pipelines/methods/method_selection.h"
#include "pipelines/methods/registry.h"

namespace impasto {

/// Unsupervised domain adaptation: trains a model for the art (target domain) from the labeled photos (source domain),
/// with the built-in method that the recipe key `method` names, or the default method. A resumed run takes the keys
/// that the recipe does not set from its config.toml, and continues without the images that were deleted.
TrainingSummary adapt(const AdaptJob& job);
/// The same with the given method, which need not be in the registry.
TrainingSummary adapt(const AdaptJob& job, const MethodDefinition& definition);

/// Validates the recipe, then constructs the method that adapt() would train, with its datasets loaded and its weights
/// initialized.
std::unique_ptr<Method> make_method(const AdaptJob& job);
std::unique_ptr<Method> make_method(const AdaptJob& job, const MethodDefinition& definition);

}  // namespace impasto
