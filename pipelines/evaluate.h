// Evaluates a model, or a file of detections, on labeled images, and writes the plot and the report.
#pragma once

#include <variant>

#include "pipelines/evaluation/classification_metrics.h"
#include "pipelines/evaluation/detector_evaluation.h"

namespace impasto {

/// The files that an evaluation writes. Only the root rank writes them.
struct EvaluationOutputs {
  std::string dataset_name;  ///< A report keeps only the latest evaluation for each name.
  fs::path plot;             ///< If not empty, receives the precision-recall curves as SVG. Detection only.
  fs::path report;           ///< If empty, the report.html of the model's run directory is updated, if there is one.
};

struct Evaluation {
  std::variant<ClassificationMetrics, DetectionMetrics> metrics;
  fs::path report;  ///< The report that was written. Empty if there is none.
};

/// Returns a name that identifies a dataset's subset in a report, such as "PeopleArt (test, person)".
std::string format_dataset_name(const std::string& path, const std::string& split, std::vector<std::string> classes);

struct EvaluationOptions {
  std::optional<float> min_confidence;  ///< For a classifier's tags, as in PredictOptions.
  std::optional<int> top_k;
  std::string backbone;  ///< Replaces the stored location of the model's frozen transformer, if not empty.
};

/// Evaluates a classifier on images with any labels, or a detector on images with boxes.
Evaluation evaluate_model(const ModelFile& model, const Dataset& data, const EvaluationOutputs& outputs,
                          const Runtime& runtime, Observer& observer, const EvaluationOptions& options = {});

/// Evaluates the COCO results in `file` against the ground-truth boxes of `data`.
Evaluation evaluate_detections(const fs::path& file, const Dataset& data, const EvaluationOutputs& outputs,
                               Observer& observer);

/// The arguments of `impasto eval`.
struct EvaluateRequest {
  fs::path model, detections;  ///< Exactly one of these is not empty. `model` may be "built-in".
  fs::path data;
  DataOptions data_options;  ///< Its `classes` may be the path of a class list.
  fs::path plot, report;     ///< As in EvaluationOutputs.
  bool overwrite = false;
  EvaluationOptions options;
};

/// Opens the dataset and evaluates the model or the detections. Collective.
Evaluation run_evaluate(const EvaluateRequest& request, const Runtime& runtime, Observer& observer);

}  // namespace impasto
