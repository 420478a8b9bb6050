#include "pipelines/evaluation/tag_metrics.h"

#include <algorithm>
#include <functional>
#include <set>

namespace impasto {
namespace {

/// Returns the mean, over the positives, of the precision at each one's confidence. Sorts its arguments.
double compute_average_precision(std::vector<float>& positives, std::vector<float>& negatives) {
  std::ranges::sort(positives, std::greater());
  std::ranges::sort(negatives, std::greater());
  double sum = 0;
  for (const float threshold : positives) {
    const auto count_accepted = [&](const std::vector<float>& values) {
      return static_cast<double>(std::ranges::upper_bound(values, threshold, std::greater()) - values.begin());
    };
    sum += count_accepted(positives) / (count_accepted(positives) + count_accepted(negatives));
  }
  return sum / static_cast<double>(positives.size());
}

}  // namespace

TagCounts TagMetrics::sum_counts() const {
  TagCounts total;
  for (const ClassTagMetrics& metrics : classes) {
    total.labeled_count += metrics.counts.labeled_count;
    total.tagged_count += metrics.counts.tagged_count;
    total.correct_count += metrics.counts.correct_count;
  }
  return total;
}

double TagMetrics::mean_ap() const {
  double sum = 0, class_count = 0;
  for (const ClassTagMetrics& metrics : classes) {
    if (metrics.counts.labeled_count == 0) continue;
    sum += metrics.ap;
    ++class_count;
  }
  return sum / class_count;
}

TagEvaluator::TagEvaluator(const std::vector<int>& covered_labels) {
  for (const int label : std::set(covered_labels.begin(), covered_labels.end())) {
    if (label >= 0) metrics_.classes.push_back({label});
  }
  confidences_.resize(metrics_.classes.size());
}

void TagEvaluator::add(const std::vector<int>& true_labels, const std::vector<Detection>& tags,
                       const std::vector<float>& confidences) {
  ++metrics_.image_count;
  for (size_t index = 0; index < confidences_.size(); ++index) {
    auto& [label, counts, ap] = metrics_.classes[index];
    const bool is_labeled = std::ranges::contains(true_labels, label);
    const bool is_tagged = std::ranges::contains(tags, label, &Detection::label);
    counts.labeled_count += is_labeled ? 1 : 0;
    counts.tagged_count += is_tagged ? 1 : 0;
    counts.correct_count += is_labeled && is_tagged ? 1 : 0;
    (is_labeled ? confidences_[index].positives : confidences_[index].negatives).push_back(confidences.at(label));
  }
}

TagMetrics TagEvaluator::finish() {
  for (size_t index = 0; index < confidences_.size(); ++index) {
    metrics_.classes[index].ap =
        compute_average_precision(confidences_[index].positives, confidences_[index].negatives);
  }
  return metrics_;
}

}  // namespace impasto
