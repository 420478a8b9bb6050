#include "pipelines/evaluate.h"

#include "base/directory_walk.h"
#include "base/text.h"
#include "distributed/host_collectives.h"
#include "pipelines/predictor.h"
#include "pipelines/reports/evaluation_record.h"
#include "pipelines/reports/page.h"
#include "pipelines/reports/plot.h"
#include "pipelines/reports/run_report.h"

namespace impasto {
namespace {

/// Writes an evaluation to `outputs.report`, or else to the report in the model's run directory, if it has one.
struct ReportWriter {
  const EvaluationOutputs& outputs;
  std::string title;
  const ModelFile* model;  ///< Null for a detections file.
  Observer& observer;

  /// Returns the report's path, or an empty one. The record is built only if it is written, since it decodes images.
  template <class... RecordArguments>
  fs::path write(const RecordArguments&... arguments) const {
    if (!is_root_rank()) return {};
    if (!outputs.report.empty()) {
      write_evaluation_report(outputs.report, title, EvaluationRecord(outputs.dataset_name, arguments...));
      return outputs.report;
    }
    const std::optional<fs::path> run_directory = model != nullptr ? find_run_directory(*model) : std::nullopt;
    if (!run_directory) return {};
    try {
      add_to_run_report(*model, EvaluationRecord(outputs.dataset_name, arguments...));
      return *run_directory / kReportName;
    } catch (const Error& error) {  // A model in a read-only run directory can still be evaluated.
      observer.note(fmt::format("{}; use --report to write the evaluation report to another path", error.what()));
      return {};
    }
  }
};

Evaluation evaluate_boxes(const Dataset& data, const BoxResults& results, const fs::path& plot_path,
                          const ReportWriter& report_writer) {
  const DetectionMetrics metrics = compute_detection_metrics(data, results);
  if (!plot_path.empty() && is_root_rank())
    write_file(plot_path, to_svg(make_precision_recall_plot(data.classes, metrics.coco.curves50)));
  return {metrics, report_writer.write(data, results, metrics)};
}

void require_no_tag_options(const EvaluationOptions& options) {
  require<UsageError>(!options.min_confidence && !options.top_k,
                      "--min-confidence and --top-k need a classifier; the AP of boxes covers all thresholds");
}

}  // namespace

std::string format_dataset_name(const std::string& path, const std::string& split, std::vector<std::string> classes) {
  if (!split.empty()) classes.insert(classes.begin(), split);
  const std::string name = (fs::path(path) / "").lexically_normal().parent_path();
  return (name.empty() ? path : name) + (classes.empty() ? "" : " (" + join_truncated(classes, classes.size()) + ")");
}

Evaluation evaluate_model(const ModelFile& model, const Dataset& data, const EvaluationOutputs& outputs,
                          const Runtime& runtime, Observer& observer, const EvaluationOptions& options) {
  const ReportWriter report_writer{outputs, model.origin(), &model, observer};
  if (model.kind() == "detector") {
    require_no_tag_options(options);
    TrainedDetector detector(model, runtime, Detector::kScoreThreshold, &observer, options.backbone);
    detector.enable_token_cache(observer);
    const Dataset remapped = remap_box_labels(data, detector.classes(), observer);
    return evaluate_boxes(remapped, run_detector(detector, remapped, observer), outputs.plot, report_writer);
  }
  require<UsageError>(outputs.plot.empty(), "--plot requires a detector, but the model is a {}", model.kind());
  const ClassificationMetrics metrics =
      evaluate_classifier(TrainedClassifier(model, runtime, &observer, options.backbone), data, observer,
                          {options.min_confidence, options.top_k});
  return {metrics, report_writer.write(metrics)};
}

Evaluation evaluate_detections(const fs::path& file, const Dataset& data, const EvaluationOutputs& outputs,
                               Observer& observer) {
  require(data.labels == Dataset::Labels::boxes, "{} has no ground-truth boxes to evaluate the detections against",
          outputs.dataset_name.empty() ? "the dataset" : outputs.dataset_name);
  return evaluate_boxes(data, read_coco_results(file, data, observer), outputs.plot,
                        {outputs, file, nullptr, observer});
}

Evaluation run_evaluate(const EvaluateRequest& request, const Runtime& runtime, Observer& observer) {
  require<UsageError>(request.model.empty() != request.detections.empty(),
                      "expected MODEL DATA, or --detections FILE DATA");
  require<UsageError>(request.plot.empty() || get_extension(request.plot) == ".svg", "--plot must end in .svg, got {}",
                      request.plot.string());
  if (!request.report.empty()) Page::check_name(request.report);
  require<UsageError>(request.overwrite || !broadcast(path_exists(request.report)),
                      "{} exists; choose another name, or replace it by adding --overwrite", request.report.string());
  DataOptions data_options = request.data_options;
  data_options.classes = get_class_names(read_class_list(data_options.classes));
  const Dataset data = open_dataset(request.data, data_options, observer);
  const EvaluationOutputs outputs{format_dataset_name(request.data, data_options.split, data_options.classes),
                                  request.plot, request.report};
  if (request.detections.empty())
    return evaluate_model(read_model(request.model), data, outputs, runtime, observer, request.options);
  require_no_tag_options(request.options);
  return evaluate_detections(request.detections, data, outputs, observer);
}

}  // namespace impasto
