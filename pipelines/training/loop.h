// The training loop shared by all methods.
#pragma once

#include "base/observer.h"
#include "pipelines/common/class_list.h"
#include "pipelines/common/recipe.h"
#include "pipelines/common/runtime.h"
#include "pipelines/training/method.h"
#include "pipelines/training/run_folder.h"

namespace impasto {

struct TrainingSummary {
  fs::path model;
  int64_t steps = 0;
  double seconds = 0;                    ///< Training time in this process only.
  std::map<std::string, double> losses;  ///< Means over the last logging interval.
  Metrics diagnostics;                   ///< From the last Method::end_round() or compute_initial_state().
  std::string method;                    ///< The method's name. Set by adapt().
};

/// Trains `method`, or resumes its training, and writes the model, with `class_details`. Leaves `method` in evaluation
/// mode.
TrainingSummary train(Method& method, Recipe& recipe, const RunFolder& run, const Runtime& runtime, Observer& observer,
                      const ClassList& class_details = {});

}  // namespace impasto
