#include "cli/result_summaries.h"

#include "pipelines/adapt_request.h"
#include "pipelines/index.h"
#include "pipelines/predict.h"
#include "pipelines/search.h"
#include "pipelines/stylize.h"

namespace impasto::cli {
namespace {

Summary summarize_classes(const ClassificationMetrics& metrics) {
  Summary classes;
  for (const ClassTagMetrics& tags : metrics.tags.classes) {
    Summary summary;
    summary.add_count("pictures", tags.counts.labeled_count).add_count("tagged", tags.counts.tagged_count);
    if (metrics.has_single_labels) summary.add_fraction("top1", metrics.recall(tags.label));
    summary.add_fraction("precision", tags.counts.precision()).add_fraction("recall", tags.counts.recall());
    classes.add_row(metrics.classes[tags.label], summary.add_fraction("ap", tags.ap));
  }
  return classes;
}

Summary summarize_metrics(const ClassificationMetrics& metrics) {
  Summary summary;
  summary.add_count("pictures", metrics.tags.image_count).add_fraction("top1", metrics.top1());
  if (metrics.has_single_labels) summary.add_fraction("mean_recall", metrics.mean_recall());
  const TagCounts total = metrics.tags.sum_counts();
  summary.add_fraction("precision", total.precision());
  if (metrics.can_abstain || !metrics.has_single_labels) {
    summary.add_fraction("recall", total.recall());
  } else {  // The overall recall would only repeat top1.
    Summary recalls;
    for (const ClassTagMetrics& tags : metrics.tags.classes) {
      if (tags.counts.labeled_count > 0) recalls.add_fraction(metrics.classes[tags.label], tags.counts.recall());
    }
    summary.add_group("recall", recalls);
  }
  return summary.add_fraction("mean_ap", metrics.tags.mean_ap()).add_group("classes", summarize_classes(metrics));
}

Summary summarize_metrics(const CocoMetrics& metrics) {
  Summary summary;
  for (const auto& [name, value] : metrics.to_named_values()) summary.add_fraction(std::string(name), value);
  return summary;
}

Summary summarize_metrics(const DetectionMetrics& metrics) {
  Summary summary = summarize_metrics(metrics.coco);
  summary.add_fraction("voc_ap", metrics.voc.ap).add_fraction("voc_ap_11_point", metrics.voc.ap_11_point);
  if (metrics.coco_with_boxes) summary.add_group("pictures_with_boxes", summarize_metrics(*metrics.coco_with_boxes));
  return summary;
}

}  // namespace

Summary to_summary(const AdaptResult& result) {
  Summary summary = to_summary(result.training).add_text("method", result.training.method);
  if (result.evaluation) summary.append(to_summary(*result.evaluation));
  return summary;
}

Summary to_summary(const StylizeResult& result) {
  return Summary()
      .add_text("output", result.output)
      .add_count("pictures", result.image_count)
      .add_number("images_per_second", static_cast<double>(result.image_count) / result.seconds);
}

Summary to_summary(const TrainingSummary& training) {
  Summary losses;
  for (const auto& [name, loss] : training.losses) losses.add_number(name, loss);
  Summary summary, diagnostics;
  summary.add_text("model", training.model).add_count("steps", training.steps).add_number("seconds", training.seconds);
  if (training.steps > 0) summary.add_group("losses", losses);
  for (const auto& [name, fraction] : training.diagnostics) diagnostics.add_fraction(name, fraction);
  return training.diagnostics.empty() ? summary : summary.add_group("signs", diagnostics);
}

Summary to_summary(const PredictResult& result) {
  const auto& [image_count, resumed_count, empty_count] = result.summary;
  Summary summary;
  summary.add_text("output", result.output);
  if (!result.gallery.empty()) summary.add_text("report", result.gallery);
  summary.add_count("pictures", image_count).add_count("untagged", empty_count);
  if (result.was_resumed) summary.add_count("resumed", resumed_count);
  return summary.add_number("images_per_second",
                            std::max(static_cast<double>(image_count - resumed_count), 0.0) / result.seconds);
}

Summary to_summary(const Evaluation& evaluation) {
  Summary summary = std::visit([](const auto& metrics) { return summarize_metrics(metrics); }, evaluation.metrics);
  if (!evaluation.report.empty()) summary.add_text("report", evaluation.report);
  return summary;
}

Summary to_summary(const IndexSummary& index) {
  return Summary()
      .add_text("output", index.output)
      .add_count("pictures", index.image_count)
      .add_count("added", index.added_count)
      .add_count("changed", index.changed_count)
      .add_count("removed", index.removed_count)
      .add_count("duplicate_groups", index.duplicate_group_count)
      .add_text("duplicates", index.duplicates_file);
}

Summary to_summary(const SearchSummary& search) {
  JsonArray results;
  std::vector<std::string> lines;
  for (const auto& [file, score] : search.results) {
    results.add(JsonObject{{"file", file}, {"score", to_json_fixed(score, 5)}});
    lines.push_back(fmt::format("{:6.3f}  {}", score, file));
  }
  Summary summary;
  summary.add_lines("results", results, lines);
  return search.report.empty() ? summary : summary.add_text("report", search.report);
}

}  // namespace impasto::cli
