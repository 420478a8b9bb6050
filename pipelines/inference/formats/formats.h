// The writers of `predict --format`, each in its own file. docs/outputs.md describes the formats.
#pragma once

#include <memory>

#include "pipelines/inference/predict_job.h"
#include "pipelines/inference/prediction_filter.h"
#include "pipelines/inference/prediction_writer.h"

namespace impasto {

/// What the references refer to must outlive the writer.
struct WriterContext {
  const PredictJob& job;
  fs::path staged_path;  ///< Where to write the output, if it is one file.
  const ClassList& classes;
  const PredictionFilter& filter;
  bool has_boxes;
  Observer& observer;
};

std::unique_ptr<PredictionWriter> make_coco_writer(const WriterContext& context);
std::unique_ptr<PredictionWriter> make_iiif_writer(const WriterContext& context);
std::unique_ptr<PredictionWriter> make_label_studio_writer(const WriterContext& context);
std::unique_ptr<PredictionWriter> make_xmp_writer(const WriterContext& context);

/// Returns where the job writes Label Studio's labeling configuration, or an empty path for another format.
fs::path get_labeling_config_path(const PredictJob& job);

}  // namespace impasto
