// Which built-in method a job runs.
#pragma once

#include "pipelines/methods/method_definition.h"

namespace impasto {

/// Returns the method that the recipe names or, failing that, the method of the run that is resumed. The default is
/// auto, which yields to self-training or style where only those support the recipe or the data.
const MethodDefinition& choose_method(const AdaptJob& job);

/// Throws UsageError unless `recipe` is valid for a method that choose_method() could return, for either label type. It
/// reads no dataset, so call it before opening them.
void validate_adapt_recipe(const Recipe& recipe, const RunFolder& run);

}  // namespace impasto
