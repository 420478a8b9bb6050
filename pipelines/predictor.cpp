#include "pipelines/predictor.h"

#include "base/parallel.h"
#include "base/text.h"
#include "pipelines/inference/built_in_detector.h"
#include "pipelines/inference/canvas_coordinates.h"
#include "pipelines/inference/prediction_writer.h"
#include "pipelines/inference/trained_detector.h"
#include "pipelines/trained_classifier.h"

namespace impasto {
namespace {

/// Returns the confidence from which a detector's boxes are worth showing to a person.
float read_default_box_threshold(const ModelFile& file) {
  constexpr const char* kKey = "min_confidence";
  if (!file.has_metadata(kKey)) return 0.5F;
  const double value = parse_number(file.get_text(kKey)).value_or(-1);
  require(value >= 0 && value <= 1, "{} is corrupt: metadata {} is \"{}\", expected a number from 0 to 1",
          file.origin(), kKey, file.get_text(kKey));
  return static_cast<float>(value);
}

}  // namespace

ModelFile read_model(const fs::path& name) {
  return name == kBuiltInDetectorName ? read_built_in_detector() : ModelFile::read(name);
}

Predictor::Predictor(const ModelFile& file, const Runtime& runtime, Observer& observer, const std::string& backbone)
    : default_box_threshold_(read_default_box_threshold(file)) {
  if (file.kind() == "detector") {
    detector_ = std::make_unique<TrainedDetector>(file, runtime, Detector::kScoreThreshold, &observer, backbone);
  } else {
    classifier_ = std::make_unique<TrainedClassifier>(file, runtime, &observer, backbone);
  }
  classes_ = read_model_classes(file);
}

Predictor::~Predictor() = default;

PredictionFilter Predictor::make_filter(const PredictOptions& options) const {
  return has_boxes() ? PredictionFilter::for_boxes(options, classes_, default_box_threshold_)
                     : PredictionFilter::for_tags(options, classes_, classifier_->outputs());
}

TrainedDetector Predictor::make_detector(const PredictionFilter& filter) const {
  const float threshold = filter.threshold();
  return detector_->with_score_threshold(threshold > 0 ? std::min(threshold, Detector::kScoreThreshold)
                                                       : Detector::kScoreThreshold);
}

void Predictor::compute_candidates(std::span<const Sample> samples, const PredictionFilter& filter,
                                   const std::function<void(size_t, const Candidates&)>& on_result,
                                   Observer& observer) const {
  if (!has_boxes()) {
    return classifier_->compute_scores(
        samples, [&](size_t index, const ClassScores& scores) { on_result(index, filter.rank(scores)); }, observer);
  }
  make_detector(filter).predict(
      samples,
      [&](size_t index, const std::vector<Detection>& detections) {
        require_finite(detections, get_display_name(samples[index]));
        on_result(index, {detections});
      },
      observer);
}

void Predictor::predict(std::span<const Sample> samples, const PredictOptions& options, const ResultCallback& on_result,
                        Observer& observer) const {
  const PredictionFilter filter = make_filter(options);
  compute_candidates(
      samples, filter,
      [&](size_t index, Candidates candidates) {
        if (has_boxes())
          candidates.detections = to_canvas_coordinates(samples[index], std::move(candidates.detections));
        on_result(index, filter.apply(candidates));
      },
      observer);
}

std::vector<ImagePrediction> Predictor::predict(std::span<const Image> images, const PredictOptions& options) const {
  const PredictionFilter filter = make_filter(options);
  std::vector<ImagePrediction> predictions(images.size());
  if (has_boxes()) {
    const TrainedDetector detector = make_detector(filter);
    parallel_for(std::ssize(images),
                 [&](int64_t index) { predictions[index] = filter.apply({detector.detect(images[index])}); });
  } else {
    std::ranges::transform(classifier_->compute_scores(images), predictions.begin(),
                           [&](const ClassScores& scores) { return filter.apply(filter.rank(scores)); });
  }
  return predictions;
}

}  // namespace impasto
