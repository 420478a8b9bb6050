#pragma once

#include "pipelines/methods/detection/detector_factory.h"
#include "pipelines/methods/method_definition.h"
#include "pipelines/training/samplers/detection_sampler.h"

namespace impasto {

/// Computes the four Faster R-CNN losses for a DetectionSampler batch. `frozen_backbone` is needed if `detector` has
/// only a ViT's heads, and the batch has pixels.
Losses compute_detector_losses(const Detector& detector, const TensorMap& inputs, DType precision,
                               const FrozenBackbone* frozen_backbone = nullptr);

/// Base class of the detection methods. Subclasses provide the training samples.
class DetectorMethod : public Method {
 public:
  /// Returns the keys that this class and filter_training_samples() read. A subclass adds its own.
  static RecipeSchema make_schema();

  int64_t total_steps() const override { return step_count_; }
  TensorMap make_batch(int64_t step) const override { return sampler_->make_batch(step); }
  std::vector<Phase> make_phases() override;
  std::optional<Validation> get_validation() const override;
  ModelFile to_model_file() const override;

 protected:
  /// An epoch has `image_count` images. The objects that `job` refers to must outlive the method.
  DetectorMethod(const AdaptJob& job, size_t image_count);

  /// Must be called once, before the first make_batch(). Labels in `samples` are indices into the photos' classes. With
  /// a frozen ViT this computes their tokens, so call it from prepare(), once the run directory has been checked.
  void set_training_samples(const std::string& dataset_name, const std::vector<Sample>& samples);

  /// Returns a detector that borrows the network being trained, which must be in evaluation mode while it is used.
  TrainedDetector borrow_detector(float score_threshold = Detector::kScoreThreshold) const;
  const Preprocessing& preprocessing() const { return setup_.network->preprocessing; }
  bool has_vit() const { return setup_.patch_size > 0; }

  const AdaptJob job_;
  const DetectorSetup setup_;
  DetectionSampler::Options sampler_options_;

 private:
  const int64_t step_count_;
  const OptimizerConfig optimizer_config_;
  std::optional<Dataset> validation_dataset_;
  int early_stopping_patience_ = 0;
  std::optional<DetectionSampler> sampler_;
};

/// Returns the samples whose images can be decoded, so that a corrupt file is reported once instead of at every
/// evaluation. A sample without a size gets the size of its EXIF-oriented image.
std::vector<Sample> filter_readable(const std::string& dataset_name, const std::vector<Sample>& samples,
                                    Observer& observer);

/// Removes the images that have no trainable box. Throws if none is left.
Dataset remove_empty_samples(Dataset data);
/// The same, except that no image is removed if the recipe key `empty_pictures` is "keep".
Dataset filter_training_samples(const Dataset& data, Recipe& recipe);

}  // namespace impasto
