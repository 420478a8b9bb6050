// Knowledge distillation: a convolutional network learns the art as a frozen transformer tags it.
#pragma once

#include "pipelines/methods/method_definition.h"

namespace impasto {

/// Returns the student's keys. It also reads those of make_tagging_schema() and make_target_subset_schema().
RecipeSchema make_student_schema();

std::unique_ptr<Method> make_student(const AdaptJob& job);

}  // namespace impasto
