#pragma once

#include "data/class_matching.h"
#include "pipelines/common/class_list.h"
#include "pipelines/evaluation/tag_metrics.h"
#include "pipelines/inference/prediction.h"
#include "pipelines/trained_classifier.h"

namespace impasto {

struct Misclassification {
  fs::path file;
  int true_label;
  Prediction prediction;
};

/// All but `tags` describe a forced choice, on the images that have a label. An image with several counts as the chosen
/// class if that is one of them, and otherwise as the first.
struct ClassificationMetrics {
  std::vector<std::string> classes;                      ///< The model's class names.
  std::vector<std::vector<int64_t>> confusion;           ///< [true class][predicted class].
  std::vector<Misclassification> most_confident_errors;  ///< At most 30, by descending confidence.
  TagMetrics tags;                                       ///< Of the tags that `predict` would write.
  bool has_single_labels = true;                         ///< Whether the dataset gives each image exactly one class.
  bool can_abstain = false;                              ///< Whether the model has presence scores.

  int64_t image_count(size_t true_class) const;
  int64_t image_count() const;
  double top1() const;
  double recall(size_t true_class) const;
  /// The mean recall over the classes that have at least one image.
  double mean_recall() const;
};

/// The labels of an image with boxes are their classes. Throws if the model lacks a class of a dataset with single
/// labels, or every class of another.
ClassificationMetrics evaluate_classifier(const TrainedClassifier& model, const Dataset& data, Observer& observer,
                                          const PredictOptions& options = {});

/// Returns the model's label for each class of `data`, or -1.
std::vector<int> match_evaluation_labels(const Dataset& data, const ClassList& classes, Observer& observer);

}  // namespace impasto
