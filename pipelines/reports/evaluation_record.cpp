#include "pipelines/reports/evaluation_record.h"

#include <algorithm>

#include "pipelines/reports/thumbnail.h"

namespace impasto {
namespace {

constexpr int kClassThumbnailSize = 256, kBoxThumbnailSize = 400;
constexpr size_t kMaxWorstImageCount = 12;
constexpr double kScoreThreshold = 0.5;  ///< A typical operating point.

JsonObject make_identity(const std::string& name) { return {{"type", "scores"}, {"name", name}}; }

JsonValue format_metric(double value) { return value == kUndefinedMetric ? nullptr : to_json_significant(value, 6); }

/// Returns [true class, predicted class, image count] for each nonzero cell of the confusion matrix.
JsonArray format_confusion_cells(const ClassificationMetrics& metrics) {
  JsonArray cells;
  for (size_t true_label = 0; true_label < metrics.classes.size(); ++true_label) {
    for (size_t predicted_label = 0; predicted_label < metrics.classes.size(); ++predicted_label) {
      const int64_t count = metrics.confusion[true_label][predicted_label];
      if (count > 0) cells.add(JsonArray{true_label, predicted_label, count});
    }
  }
  return cells;
}

JsonObject format_misclassification(const Misclassification& error) {
  return {{"file", error.file},
          {"picture", to_json_image(error.file, kClassThumbnailSize)},
          {"truth", error.true_label},
          {"answer", error.prediction.label},
          {"confidence", to_json_fixed(error.prediction.confidence, 4)}};
}

JsonObject format_tag_metrics(const TagMetrics& metrics) {
  const auto format_counts = [](const TagCounts& counts) {
    return JsonObject{{"labeled", counts.labeled_count},
                      {"tagged", counts.tagged_count},
                      {"precision", format_metric(counts.precision())},
                      {"recall", format_metric(counts.recall())}};
  };
  const auto format_class = [&](const ClassTagMetrics& item) -> JsonObject {
    return format_counts(item.counts).add("label", item.label).add("ap", format_metric(item.ap));
  };
  return format_counts(metrics.sum_counts())
      .add("pictures", metrics.image_count)
      .add("meanAp", format_metric(metrics.mean_ap()))
      .add("classes", to_json_array(metrics.classes, format_class));
}

/// Returns an image and its boxes, each [label, score, left, top, right, bottom] in EXIF-oriented coordinates.
JsonObject format_image_matches(const Sample& sample, const std::vector<BoxResult>& results) {
  Orientation orientation;
  JsonValue image_json;
  try {
    orientation = read_annotation_orientation(sample);
    image_json = to_json_image(sample.file, kBoxThumbnailSize);
  } catch (const UnreadableFile&) {
    // A detections file can be evaluated without the image files.
  }
  const auto to_json = [&](const BoxResult& box) {
    const Rect rect = orientation.apply(box.rect, sample.size);
    JsonArray fields{box.label, to_json_fixed(box.score, 4)};
    for (const double edge : {rect.x, rect.y, rect.right(), rect.bottom()}) fields.add(to_json_fixed(edge, 1));
    return fields;
  };
  const ImageMatches matches = match_image(sample, results, kScoreThreshold);
  const Size size = orientation.apply(sample.size);
  return {{"file", sample.name},
          {"picture", image_json},
          {"width", size.width},
          {"height", size.height},
          {"found", to_json_array(matches.true_positives, to_json)},
          {"falseAlarms", to_json_array(matches.false_positives, to_json)},
          {"missed", to_json_array(matches.false_negatives, to_json)}};
}

/// Returns the images with the highest positive `severity`.
JsonArray format_worst_images(const std::vector<double>& severity, const Dataset& data, const BoxResults& results) {
  std::vector<size_t> worst;
  for (size_t image = 0; image < severity.size(); ++image) {
    if (severity[image] > 0) worst.push_back(image);
  }
  std::ranges::stable_sort(worst, std::greater(), [&](size_t image) { return severity[image]; });
  worst.resize(std::min(worst.size(), kMaxWorstImageCount));
  return to_json_array(worst, [&](size_t image) { return format_image_matches(data.samples[image], results[image]); });
}

void add_detection_errors(JsonObject& record, const Dataset& data, const BoxResults& results) {
  size_t true_positive_count = 0, false_positive_count = 0, false_negative_count = 0;
  std::vector<double> max_false_positive_score(results.size()), max_false_negative_area_ratio(results.size());
  for (size_t image = 0; image < results.size(); ++image) {
    const Sample& sample = data.samples[image];
    const ImageMatches matches = match_image(sample, results[image], kScoreThreshold);
    true_positive_count += matches.true_positives.size();
    false_positive_count += matches.false_positives.size();
    false_negative_count += matches.false_negatives.size();
    for (const BoxResult& box : matches.false_positives)
      max_false_positive_score[image] = std::max(max_false_positive_score[image], box.score);
    for (const BoxResult& box : matches.false_negatives) {
      max_false_negative_area_ratio[image] =
          std::max(max_false_negative_area_ratio[image], box.rect.area() / Rect::from_size(sample.size).area());
    }
  }
  record.add("leastScore", kScoreThreshold)
      .add("found", true_positive_count)
      .add("falseAlarms", false_positive_count)
      .add("missed", false_negative_count)
      .add("surestAlarms", format_worst_images(max_false_positive_score, data, results))
      .add("largestMisses", format_worst_images(max_false_negative_area_ratio, data, results));
}

}  // namespace

EvaluationRecord::EvaluationRecord(const std::string& name, const ClassificationMetrics& metrics)
    : identity(make_identity(name)), json(identity) {
  json.add("classes", to_json_array(metrics.classes))
      .add("pictures", metrics.image_count())
      .add("top1", metrics.top1())
      .add("meanRecall", metrics.mean_recall())
      .add("cells", format_confusion_cells(metrics))
      .add("mistakes", to_json_array(metrics.most_confident_errors, format_misclassification));
  if (metrics.can_abstain || !metrics.has_single_labels)
    json.add("hasSingleLabels", metrics.has_single_labels).add("tags", format_tag_metrics(metrics.tags));
}

EvaluationRecord::EvaluationRecord(const std::string& name, const Dataset& data, const BoxResults& results,
                                   const DetectionMetrics& metrics)
    : identity(make_identity(name)), json(identity) {
  const auto format_curve = [](const PrecisionCurve& curve) { return to_json_array(curve, format_metric); };
  json.add("classes", to_json_array(data.classes))
      .add("pictures", data.samples.size())
      .add("ap", format_metric(metrics.coco.ap))
      .add("ap50", format_metric(metrics.coco.ap50))
      .add("vocAp", format_metric(metrics.voc.ap))
      .add("curves", to_json_array(metrics.coco.curves50, format_curve));
  add_detection_errors(json, data, results);
}

}  // namespace impasto
