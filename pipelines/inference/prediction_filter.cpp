#include "pipelines/inference/prediction_filter.h"

#include <algorithm>
#include <numeric>

#include "base/json_writer.h"
#include "base/text.h"
#include "pipelines/tagging/tagging_head.h"

namespace impasto {
namespace {

constexpr size_t kMinCandidateCount = 5;

}  // namespace

PredictionFilter::PredictionFilter(const PredictOptions& options, const ClassList& classes, float default_threshold)
    : threshold_(options.min_confidence.value_or(default_threshold)),
      max_count_(options.top_k ? *options.top_k : SIZE_MAX),
      is_kept_(classes.size(), options.classes.empty()),
      settings_(fmt::format("--min-confidence {}\n", threshold_)) {
  require<UsageError>(threshold_ >= 0 && threshold_ <= 1, "--min-confidence must be from 0 to 1, got {}", threshold_);
  require<UsageError>(options.top_k.value_or(1) >= 1, "--top-k must be at least 1, got {}", options.top_k.value_or(1));
  if (options.top_k) settings_ += fmt::format("--top-k {}\n", *options.top_k);
  if (options.classes.empty()) return;

  const std::vector<int> labels = find_classes(classes, options.classes);
  for (size_t index = 0; index < labels.size(); ++index) {
    if (labels[index] < 0) {
      fail<UsageError>("--classes: the model has no class named {}. It has {}", options.classes[index],
                       join_truncated(get_class_names(classes), 100));
    }
    is_kept_[labels[index]] = true;
  }
  JsonArray kept_names;
  for (size_t label = 0; label < classes.size(); ++label) {
    if (is_kept_[label]) kept_names.add(classes[label].name);
  }
  settings_ += fmt::format("--classes {}\n", kept_names.dump());
}

PredictionFilter PredictionFilter::for_tags(const PredictOptions& options, const ClassList& classes,
                                            ClassifierOutputs outputs) {
  const bool abstains_by_default = outputs != ClassifierOutputs::classes && !options.top_k;
  PredictionFilter filter(options, classes, abstains_by_default ? kDefaultMinTagConfidence : 0);
  if (options.top_k) return filter;
  if (options.min_confidence == 0) {
    filter.max_count_ = 1;
    if (!options.classes.empty()) filter.settings_ += "a forced choice among --classes\n";
  } else if (outputs != ClassifierOutputs::multi_label) {
    filter.max_count_ = 1;
    filter.accepts_only_best_ = true;
  }
  return filter;
}

PredictionFilter PredictionFilter::for_boxes(const PredictOptions& options, const ClassList& classes,
                                             float default_threshold) {
  return {options, classes, default_threshold};
}

Candidates PredictionFilter::rank(const ClassScores& scores) const {
  const auto& [logits, confidences] = scores;
  std::vector<int> order(logits.size());
  std::ranges::iota(order, 0);
  // A forced choice asks which class fits best, and a threshold asks which classes are present.
  std::ranges::stable_sort(order, std::greater(), [&](int label) {
    return std::pair(threshold_ > 0 ? confidences[label] : 0, logits[label]);
  });

  Candidates candidates;
  std::vector<float> kept_confidences;
  for (const int label : order) {
    if (!is_kept_[label]) {
      if (label == order.front()) candidates.detections.push_back({.label = label, .score = confidences[label]});
      continue;
    }
    const size_t position = kept_confidences.size();
    kept_confidences.push_back(confidences[label]);
    if (position < kMinCandidateCount || (position < max_count_ && confidences[label] >= threshold_))
      candidates.detections.push_back({.label = label, .score = confidences[label]});
  }
  candidates.uncertainty = compute_tag_uncertainty(kept_confidences);
  return candidates;
}

ImagePrediction PredictionFilter::apply(const Candidates& candidates) const {
  ImagePrediction prediction{.uncertainty = candidates.uncertainty};
  for (const Detection& detection : candidates.detections) {
    if (!keeps(detection.label)) continue;
    const bool is_accepted = detection.score >= threshold_ && prediction.accepted.size() < max_count_ &&
                             (!accepts_only_best_ || &detection == &candidates.detections.front());
    (is_accepted ? prediction.accepted : prediction.rejected).push_back(detection);
  }
  return prediction;
}

}  // namespace impasto
