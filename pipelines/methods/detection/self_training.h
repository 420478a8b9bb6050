#pragma once

#include "pipelines/methods/detection/detector_method.h"
#include "pipelines/methods/self_training/target_subset.h"
#include "pipelines/methods/stylized_data/offline.h"

namespace impasto {

/// Trains a detector on the photos, with two optional parts: stylized photos, and self-training. In self-training's
/// rounds, in the last quarter of the run, the detector predicts pseudo-boxes on the art as its own teacher, and up to
/// every second step trains on those. Starting earlier lowers accuracy.
class AdaptedDetector : public DetectorMethod {
 public:
  /// Returns the keys of this class and of its parts, except for the number of rounds.
  static RecipeSchema make_schema();

  void prepare() override;
  std::vector<int64_t> get_round_end_steps() const override;
  Metrics end_round() override;
  void begin_round(int64_t first_step) override;
  TensorMap make_batch(int64_t step) const override;
  std::vector<Phase> make_phases() override;
  std::vector<StyleExample> make_style_examples(int count) const override;

 protected:
  AdaptedDetector(const AdaptJob& job, Dataset photos);

  /// The subclass's constructor calls it once. A `round_count` of 0 disables self-training.
  void add_parts(bool uses_stylized_photos, int round_count);

 private:
  /// A teacher detection as stored in a TargetBuffer. A score of 0 marks an unused slot.
  struct PseudoBox {
    Box box;
    float label, score;
  };

  const Dataset photos_;
  Dataset art_;
  std::optional<OfflineStylization> stylization_;
  float confidence_threshold_ = 1;
  int round_count_ = 0;
  TargetBuffer<PseudoBox>* box_buffer_ = nullptr;
  std::optional<DetectionSampler> art_sampler_;
  int64_t art_step_period_ = 2;  ///< One of every `art_step_period_` steps trains on art.
};

}  // namespace impasto
