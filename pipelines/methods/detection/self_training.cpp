#include "pipelines/methods/detection/self_training.h"

#include <algorithm>

#include "autograd/ops.h"
#include "pipelines/evaluation/detector_evaluation.h"

namespace impasto {
namespace {

constexpr int kMaxPseudoBoxes = 32;
/// Boxes scoring below this are background. Boxes between this and `teacher_confidence` are ignore regions.
constexpr double kIgnoreThreshold = 0.15;
/// An image with no box scoring at least this is treated as a negative (background-only) image.
constexpr float kNegativeImageThreshold = 0.6F;
/// Figures in art are large.
constexpr ZoomRange kPhotoZoom{-0.2F, 1.2F}, kArtZoom{-0.5F, 0.5F};

class SelfTrainingDetector : public AdaptedDetector {
 public:
  explicit SelfTrainingDetector(const AdaptJob& job)
      : AdaptedDetector(job, filter_training_samples(job.data.photos, job.recipe)) {
    add_parts(true, job.recipe.get_int("lessons"));
  }
};

}  // namespace

RecipeSchema AdaptedDetector::make_schema() {
  return DetectorMethod::make_schema()
      .add_keys(OfflineStylization::make_schema())
      .add_keys(make_target_subset_schema())
      .add_float("teacher_confidence", DescribedDefault{"0.9; with a ViT, 0.6"}, kIgnoreThreshold, 1,
                 "Minimum score of a pseudo-box");
}

AdaptedDetector::AdaptedDetector(const AdaptJob& job, Dataset photos)
    : DetectorMethod(job, photos.samples.size()), photos_(std::move(photos)) {
  // A frozen ViT's tokens are cached, so they cannot follow an augmented image.
  if (!setup_.frozen_backbone) sampler_options_.zoom_range = kPhotoZoom;
}

void AdaptedDetector::add_parts(bool uses_stylized_photos, int round_count) {
  const bool generates_stylized_photos = uses_stylized_photos && !job_.data.stylized;
  // Otherwise OfflineStylization records the checksums of the photos and the art.
  const auto record_checksum = [&](const char* name, const Dataset& data) {
    if (!generates_stylized_photos && !data.samples.empty()) job_.recipe.record_data_checksum(name, data.samples);
  };
  std::vector<Sample> art;
  if (generates_stylized_photos || round_count > 0) {
    art = sample_target_subset(job_);
    art_ = {Dataset::Labels::boxes, photos_.classes, photos_.category_ids,
            filter_readable("the art", art, job_.observer)};
  }
  if (uses_stylized_photos) stylization_.emplace(job_, Dataset{.samples = art_.samples});
  record_checksum("photos", photos_);
  record_checksum("art", art_);
  round_count_ = round_count;
  if (round_count == 0) return;
  confidence_threshold_ = job_.recipe.get_float("teacher_confidence", has_vit() ? 0.6 : 0.9);
  box_buffer_ =
      &add<TargetBuffer<PseudoBox>>("art_boxes", assign_target_slots(job_, art, art_.samples), kMaxPseudoBoxes);
}

void AdaptedDetector::prepare() {
  std::vector<Sample> samples = stylization_ ? stylization_->load_or_generate() : std::vector<Sample>();
  samples.append_range(photos_.samples);
  set_training_samples("photos", samples);
}

std::vector<int64_t> AdaptedDetector::get_round_end_steps() const {
  std::vector<int64_t> steps(round_count_);
  for (int round = 0; round < round_count_; ++round)
    steps[round] = total_steps() * (3 * round_count_ + round) / (4 * round_count_);
  return steps;
}

Metrics AdaptedDetector::end_round() {
  const BoxResults detections =
      run_detector(borrow_detector(static_cast<float>(kIgnoreThreshold)), art_, job_.observer);
  std::vector<PseudoBox> pseudo_boxes(detections.size() * kMaxPseudoBoxes);
  std::vector<double> class_counts(photos_.classes.size());
  double positive_image_count = 0, confident_box_count = 0, ignored_box_count = 0;
  for (size_t image_index = 0; image_index < detections.size(); ++image_index) {
    for (size_t box_index = 0; box_index < std::min<size_t>(detections[image_index].size(), kMaxPseudoBoxes);
         ++box_index) {
      const auto& [rect, label, score] = detections[image_index][box_index];
      pseudo_boxes[image_index * kMaxPseudoBoxes + box_index] = {rect.corners(), static_cast<float>(label),
                                                                 static_cast<float>(score)};
      ++(score >= confidence_threshold_ ? confident_box_count : ignored_box_count);
      if (score >= confidence_threshold_) ++class_counts[label];
      if (score >= confidence_threshold_ && box_index == 0) ++positive_image_count;
    }
  }
  box_buffer_->write_by_image(pseudo_boxes);
  Metrics diagnostics{{"art_labelled", positive_image_count / static_cast<double>(detections.size())},
                      {"boxes_trusted", confident_box_count / std::max(confident_box_count + ignored_box_count, 1.0)}};
  for (size_t label = 0; label < class_counts.size(); ++label)
    diagnostics.emplace_back("share_of_" + photos_.classes[label],
                             class_counts[label] / std::max(confident_box_count, 1.0));
  return diagnostics;
}

void AdaptedDetector::begin_round(int64_t first_step) {
  if (round_count_ == 0) return;
  // A ViT detector's scores estimate IoU, so they are lower.
  const float negative_threshold =
      has_vit() ? confidence_threshold_ / 2 : std::min(kNegativeImageThreshold, confidence_threshold_);
  const std::vector<PseudoBox> pseudo_boxes = box_buffer_->read_by_image();
  std::vector<Sample> positives, negatives;
  for (size_t image_index = 0; image_index < art_.samples.size(); ++image_index) {
    Sample sample = art_.samples[image_index];
    for (const auto& [box, label, score] :
         std::span(pseudo_boxes).subspan(image_index * kMaxPseudoBoxes, kMaxPseudoBoxes)) {
      if (score > 0) sample.annotations.push_back({box, static_cast<int>(label), false, score < confidence_threshold_});
    }
    if (pseudo_boxes[image_index * kMaxPseudoBoxes].score < negative_threshold) {
      sample.annotations.clear();
      negatives.push_back(std::move(sample));
    } else if (!sample.annotations.front().difficult) {
      positives.push_back(std::move(sample));
    }
  }
  // Negative images suppress false positives on art. Keep at most 1.5 per positive image.
  negatives.resize(std::min(negatives.size(), positives.size() * 3 / 2));
  positives.append_range(negatives);
  art_sampler_.reset();
  // Limit the passes over the art: a small set sampled as often as the photos would be memorized.
  constexpr int64_t kMaxArtEpochs = 12;
  DetectionSampler::Options options = sampler_options_;
  options.steps_per_epoch = static_cast<int>(std::ssize(positives) / options.batch_size);
  if (options.steps_per_epoch == 0) return;
  art_step_period_ = std::max<int64_t>(2, total_steps() / 4 / (kMaxArtEpochs * options.steps_per_epoch));
  options.seed += first_step;
  if (options.zoom_range) options.zoom_range = kArtZoom;
  options.min_box_size = 0;
  art_sampler_.emplace("art", positives, options, preprocessing(), job_.observer);
}

TensorMap AdaptedDetector::make_batch(int64_t step) const {
  const bool is_art_step = art_sampler_ && step % art_step_period_ == 0;
  TensorMap batch = is_art_step ? art_sampler_->make_batch(step / art_step_period_) : DetectorMethod::make_batch(step);
  batch["box_weight"] = Tensor::from_vector<float>({1}, {is_art_step ? 0.0F : 1.0F});
  return batch;
}

/// Box regression losses have weight 0 on art, because a teacher's score measures objectness, not localization
/// accuracy.
std::vector<Phase> AdaptedDetector::make_phases() {
  std::vector<Phase> phases = DetectorMethod::make_phases();
  phases[0].losses = [base_losses = phases[0].losses](const TensorMap& inputs) {
    Losses losses = base_losses(inputs);
    for (auto& [name, loss] : losses) {
      if (name.ends_with("_box")) loss = loss * inputs.at("box_weight");
    }
    return losses;
  };
  return phases;
}

std::vector<StyleExample> AdaptedDetector::make_style_examples(int count) const {
  return stylization_ ? stylization_->make_style_examples(count) : std::vector<StyleExample>();
}

MethodDefinition define_self_training_detector() {
  return {.name = "self-training",
          .description = "Trains Faster R-CNN on real and stylized photos, then self-trains on pseudo-boxes on the art",
          .labels = Dataset::Labels::boxes,
          .schema = AdaptedDetector::make_schema().add_int("lessons", 2, 1, 1000, "Pseudo-labeling rounds"),
          .factory = construct_method<SelfTrainingDetector>,
          .stylized = MethodDefinition::Stylized::used};
}

}  // namespace impasto
