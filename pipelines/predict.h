#pragma once

#include "pipelines/common/runtime.h"
#include "pipelines/inference/predict_job.h"

namespace impasto {

class ModelFile;

struct PredictSummary {
  int64_t image_count = 0;    ///< Number of images in the output.
  int64_t resumed_count = 0;  ///< How many of them an earlier process had already predicted.
  int64_t empty_count = 0;    ///< How many of them have no tag or box.
};

/// Runs a model on the job's images. Each prediction is appended to a journal on disk, so an interrupted job can
/// resume.
PredictSummary predict(const PredictJob& job, const Runtime& runtime, Observer& observer);

/// The arguments of `impasto predict`.
struct PredictRequest {
  /// Its `images` are replaced by `inputs`, and its `classes` may be the path of a class list.
  PredictJob job;
  /// Images, directories and IIIF manifests, or one dataset.
  std::vector<fs::path> inputs;
  fs::path image_directory;  ///< For a dataset: DataOptions::images.
  std::string split;
};

struct PredictResult {
  PredictSummary summary;
  fs::path output, gallery;
  bool was_resumed = false;
  double seconds = 0;
};

/// Lists the images of `request.inputs`, which must not be empty. Those from IIIF are downloaded at the size that
/// `model` needs. Collective.
ImageList open_predict_inputs(const PredictRequest& request, const ModelFile& model, Observer& observer);

/// Opens the inputs and runs the job. Collective.
PredictResult run_predict(const PredictRequest& request, const Runtime& runtime, Observer& observer);

}  // namespace impasto
