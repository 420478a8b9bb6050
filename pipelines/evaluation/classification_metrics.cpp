#include "pipelines/evaluation/classification_metrics.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "pipelines/inference/prediction_filter.h"

namespace impasto {
namespace {

void insert_top_error(Misclassification error, std::vector<Misclassification>& top_errors) {
  constexpr size_t kMaxErrorCount = 30;
  const auto get_confidence = [](const Misclassification& item) { return item.prediction.confidence; };
  const auto position = std::ranges::upper_bound(top_errors, get_confidence(error), std::greater(), get_confidence);
  top_errors.insert(position, std::move(error));
  if (top_errors.size() > kMaxErrorCount) top_errors.pop_back();
}

/// Returns the model's labels for `sample`, in ascending order.
std::vector<int> get_true_labels(const Sample& sample, const std::vector<int>& model_labels) {
  std::vector<int> labels = get_class_labels(sample);
  for (const GroundTruthBox& box : sample.ground_truth) labels.push_back(box.label);
  for (int& label : labels) label = model_labels.at(label);
  std::erase(labels, -1);
  std::ranges::sort(labels);
  return labels;
}

}  // namespace

std::vector<int> match_evaluation_labels(const Dataset& data, const ClassList& classes, Observer& observer) {
  require(data.labels != Dataset::Labels::none,
          "a classifier needs images with class labels: one directory per class, or a list file");
  std::vector<int> labels = find_classes(classes, data.classes);
  std::vector<std::string> unknown_names;
  for (size_t index = 0; index < labels.size(); ++index) {
    if (labels[index] < 0) unknown_names.push_back(data.classes[index]);
  }
  if (unknown_names.empty()) return labels;
  const std::string message = format_unknown_classes(unknown_names, get_class_names(classes));
  require(data.labels != Dataset::Labels::classes && unknown_names.size() < labels.size(), "{}", message);
  observer.note(message + ", and labels of other classes are ignored");
  return labels;
}

int64_t ClassificationMetrics::image_count(size_t true_class) const {
  return std::reduce(confusion[true_class].begin(), confusion[true_class].end());
}

int64_t ClassificationMetrics::image_count() const {
  int64_t total = 0;
  for (size_t label = 0; label < classes.size(); ++label) total += image_count(label);
  return total;
}

double ClassificationMetrics::top1() const {
  int64_t correct_count = 0;
  for (size_t label = 0; label < classes.size(); ++label) correct_count += confusion[label][label];
  return static_cast<double>(correct_count) / static_cast<double>(image_count());
}

double ClassificationMetrics::recall(size_t true_class) const {
  return static_cast<double>(confusion[true_class][true_class]) / static_cast<double>(image_count(true_class));
}

double ClassificationMetrics::mean_recall() const {
  double sum = 0, class_count = 0;
  for (size_t label = 0; label < classes.size(); ++label) {
    if (image_count(label) == 0) continue;
    sum += recall(label);
    ++class_count;
  }
  return sum / class_count;
}

ClassificationMetrics evaluate_classifier(const TrainedClassifier& model, const Dataset& data, Observer& observer,
                                          const PredictOptions& options) {
  const ClassList classes(model.classes().begin(), model.classes().end());
  const std::vector<int> model_labels = match_evaluation_labels(data, classes, observer);
  const PredictionFilter filter = PredictionFilter::for_tags(options, classes, model.outputs());
  ClassificationMetrics metrics{.classes = model.classes(),
                                .confusion = std::vector(classes.size(), std::vector<int64_t>(classes.size())),
                                .has_single_labels = data.labels == Dataset::Labels::classes,
                                .can_abstain = model.outputs() != ClassifierOutputs::classes};
  TagEvaluator tag_evaluator(model_labels);
  model.compute_scores(
      data.samples,
      [&](size_t index, const ClassScores& scores) {
        const Sample& sample = data.samples[index];
        const std::vector<int> labels = get_true_labels(sample, model_labels);
        tag_evaluator.add(labels, filter.apply(filter.rank(scores)).accepted, scores.confidences);
        if (labels.empty()) return;
        const Prediction choice = choose_class(scores);
        const int true_label = std::ranges::contains(labels, choice.label) ? choice.label : labels.front();
        ++metrics.confusion[true_label][choice.label];
        if (choice.label != true_label)
          insert_top_error({sample.file, true_label, choice}, metrics.most_confident_errors);
      },
      observer);
  metrics.tags = tag_evaluator.finish();
  require(metrics.tags.image_count > 0, "none of the evaluation images can be read");
  return metrics;
}

}  // namespace impasto
