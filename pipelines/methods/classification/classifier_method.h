#pragma once

#include "kernels/image/augmentation.h"
#include "models/classifier.h"
#include "pipelines/methods/method_definition.h"
#include "pipelines/training/samplers/image_sampler.h"

namespace impasto {

/// The part of a classification method that needs no photos: the network, the augmentation and the optimizer config.
class ClassifierMethodBase : public Method {
 public:
  /// Returns the keys that this class reads. A subclass adds its own.
  static RecipeSchema make_schema();

  int64_t total_steps() const override { return total_steps_; }
  ModelFile to_model_file() const override;

 protected:
  static constexpr int kDefaultEpochCount = 16;

  /// Unless `trains_backbone` is set, the optimizer's defaults do not depend on the backbone. The head has one output
  /// per class, and `extra_output_count` more.
  ClassifierMethodBase(const AdaptJob& job, bool trains_backbone, int extra_output_count = 0);

  /// Returns the number of epochs of `epoch_size` images that a small dataset needs for enough optimizer steps.
  int get_min_epoch_count(int64_t epoch_size) const;
  /// Sets total_steps() and the optimizer config. A subclass's constructor calls it once.
  void read_schedule(Recipe& recipe, int64_t epoch_size, int default_epoch_count);

  /// Concatenates `image_batches`, applies a random augmentation to each image, and returns the backbone's embeddings.
  Variable embed_augmented(const std::vector<Tensor>& image_batches, const TensorMap& inputs) const;
  Variable compute_class_loss(const Variable& embeddings, const Tensor& labels) const;
  /// Returns a phase that trains the classifier, and `new_parameters` at the head's learning rate.
  Phase make_training_phase(std::function<Losses(const TensorMap&)> losses, std::vector<Variable*> new_parameters = {});

  /// Returns whether a backbone parameter with this role is trainable.
  virtual bool is_trainable(const ParameterRole& role) const;

  const Runtime runtime_;
  const uint32_t seed_;
  Classifier& classifier_;  ///< Precedes the members below, whose defaults depend on the backbone.
  const int image_size_, batch_size_;
  const float head_lr_multiplier_, label_smoothing_;
  const bool trains_batch_norm_;
  const kernels::Augmentation augmentation_;
  const std::vector<std::string> classes_;
  int64_t total_steps_ = 0;
  OptimizerConfig optimizer_config_;
};

/// Base class of the classification methods whose epoch is a pass over the photos.
class ClassifierMethod : public ClassifierMethodBase {
 protected:
  explicit ClassifierMethod(const AdaptJob& job, int default_epoch_count = kDefaultEpochCount,
                            bool trains_backbone = true);

  const ImageSampler photos_;
};

}  // namespace impasto
