#pragma once

#include <optional>

#include "pipelines/training/loop.h"

namespace impasto {

struct AdaptData {
  Dataset photos;                   ///< Includes any corrections. For a classifier's auto, it may have only `classes`.
  std::optional<Dataset> art;       ///< Unlabeled target domain.
  std::optional<Dataset> stylized;  ///< Labeled, precomputed stylized photos, used instead of the stylizer.
  std::optional<Dataset> validation;  ///< Labeled.
  ClassList class_details;            ///< Synonyms and identifiers, for any of the classes.
};

/// Constructor arguments of a Method, which reads its hyperparameters from `recipe`.
struct AdaptJob {
  const AdaptData& data;
  Recipe& recipe;
  const RunFolder& run;
  const Runtime& runtime;
  Observer& observer;

  /// Returns data.art. Throws UsageError if it is unset.
  const Dataset& get_art() const {
    require<UsageError>(data.art.has_value(), "this method needs --art; to train without it, use --method photo-only");
    return *data.art;
  }
};

}  // namespace impasto
