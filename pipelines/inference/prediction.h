// What a model predicts for an image, and the options that select among its predictions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/box.h"

namespace impasto {

struct PredictOptions {
  /// Tags and boxes below this confidence are dropped. 0 forces a classifier to choose one class, or `top_k`. If unset,
  /// the model's default applies.
  std::optional<float> min_confidence;
  /// The maximum number of tags or boxes per image. It changes a classifier's default threshold to 0.
  std::optional<int> top_k;
  std::vector<std::string> classes;  ///< Keep only these. Empty keeps all.
};

/// A tag is a Detection with no box. Labels index all of the model's classes, whichever PredictOptions::classes keeps.
struct ImagePrediction {
  std::vector<Detection> accepted;  ///< The image's tags or boxes, best first.
  /// The runner-up classes, or the boxes below the threshold, best first. For a classifier, the two lists together have
  /// at least the five best classes.
  std::vector<Detection> rejected;
  float uncertainty = 0;  ///< For a classifier, compute_tag_uncertainty() of its confidences.
};

}  // namespace impasto
