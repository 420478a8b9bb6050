#include "pipelines/methods/detection/detector_method.h"

#include <algorithm>

#include "data/image/image_file.h"
#include "distributed/sharding.h"
#include "pipelines/evaluation/detector_evaluation.h"
#include "pipelines/training/shuffle.h"

namespace impasto {
namespace {

constexpr int kMaxWarmupSteps = 5000, kVitWarmupSteps = 200;
/// A ViT's default schedule. Heads that start from another detector's need a third of it.
constexpr int kVitEpochCount = 12, kMinVitStepCount = 900, kMaxVitStepCount = 90'000;

bool has_object(const Sample& sample) {
  return std::ranges::any_of(sample.annotations, [](const Annotation& box) { return !box.crowd && !box.difficult; });
}

DetectionSampler::Options read_sampler_options(Recipe& recipe, const DetectorSetup& setup, size_t image_count) {
  const int batch_size = recipe.get_int("batch_size");
  get_local_shard(batch_size);  // Reject a world size above batch_size now, before the photos are stylized.
  const bool uses_host_tokens = setup.frozen_backbone && setup.frozen_backbone->uses_host_tokens();
  return {.resize_policy = setup.resize_policy,
          .batch_size = batch_size,
          .steps_per_epoch = static_cast<int>(ceil_div(static_cast<int64_t>(image_count), batch_size)),
          .flip_probability = recipe.get_float("flip"),
          .seed = recipe.get_seed(),
          .cache_bytes = recipe.get_cache_bytes(),
          .min_box_size = 0.75F * static_cast<float>(setup.patch_size),
          .token_source = uses_host_tokens ? setup.frozen_backbone.get() : nullptr};
}

int64_t read_step_count(Recipe& recipe, const DetectorSetup& setup, int64_t steps_per_epoch) {
  const bool has_steps = recipe.has("steps");
  if (has_steps) recipe.get_int("steps");  // Always read, so it is not rejected as unused.
  if (recipe.has("epochs") || (!has_steps && setup.patch_size == 0))
    return recipe.get_int("epochs", 15) * steps_per_epoch;
  const auto step_count = std::clamp<int64_t>(kVitEpochCount * steps_per_epoch, kMinVitStepCount, kMaxVitStepCount);
  return recipe.get_int("steps", static_cast<int>(setup.has_trained_heads ? step_count / 3 : step_count));
}

OptimizerConfig read_optimizer_config(Recipe& recipe, bool has_vit, int64_t step_count, int steps_per_epoch) {
  // Kadish et al. warm up for the first epoch. For short runs, limit the warm-up to 10% of the steps.
  const auto warmup_steps =
      std::min<int64_t>(has_vit ? kVitWarmupSteps : std::min(kMaxWarmupSteps, steps_per_epoch - 1), step_count / 10);
  Schedule schedule;
  if (recipe.get_string("decay") == "steps") {
    schedule.decay = Schedule::Decay::steps;
    schedule.decay_rate = recipe.get_float("decay_rate");
    const int64_t period = int64_t{steps_per_epoch} * recipe.get_int("decay_epochs");
    for (int64_t step = period; step < step_count; step += period)
      schedule.milestones.push_back(static_cast<float>(static_cast<double>(step) / static_cast<double>(step_count)));
  }
  return recipe.get_optimizer_config(schedule, static_cast<int>(warmup_steps));
}

/// Returns a seeded random subset of the validation dataset.
Dataset make_validation_subset(const AdaptJob& job) {
  Dataset subset = remap_box_labels(*job.data.validation, job.data.photos.classes, job.observer);
  const std::vector<Sample> sampled = sample_without_replacement(
      subset.samples, job.recipe.get_int("val_pictures"), Random(job.recipe.get_seed(), RngStreamId("validation")));
  subset.samples = filter_readable("the validation images", sampled, job.observer);
  job.recipe.record_data_checksum("validation", subset.samples);
  job.run.inputs->record_checksums("validation", sampled, job.observer);
  return subset;
}

}  // namespace

Losses compute_detector_losses(const Detector& detector, const TensorMap& inputs, DType precision,
                               const FrozenBackbone* frozen_backbone) {
  const Variable input = inputs.contains("tokens")
                             ? inputs.at("tokens")
                             : to_detector_input(detector, frozen_backbone, inputs.at("pixels"), precision);
  const DetectorLosses losses = detector.compute_losses(input, inputs.at("sizes"),
                                                        {inputs.at("boxes"), inputs.at("labels")}, inputs.at("moment"));
  return {{"objectness", losses.objectness},
          {"anchor_box", losses.rpn_box},
          {"class", losses.classification},
          {"region_box", losses.roi_box}};
}

RecipeSchema DetectorMethod::make_schema() {
  return make_detector_schema()
      .add_float("flip", 0.5, 0, 1, "Probability of a horizontal flip")
      .add_choice("empty_pictures", {"skip", "keep"}, "Whether to train on photos without boxes")
      .add_int("batch_size", 4, 1, 1024, "Images per step, over all ranks")
      .add_int("epochs", DescribedDefault{"15; with a ViT, from steps"}, 1, 1'000'000, "Passes over the photos")
      .add_int("steps",
               DescribedDefault{fmt::format("from epochs; with a ViT, {} epochs within {} to {} steps, or a third of "
                                            "that from trained heads",
                                            kVitEpochCount, kMinVitStepCount, kMaxVitStepCount)},
               1, INT32_MAX, "Training steps; ignored if epochs is set")
      .add_optimizer_keys(0.005)
      .set_default("weight_decay", 5e-4)
      .set_default("warmup_steps",
                   DescribedDefault{fmt::format("one epoch up to {}, or {} with a ViT, but at most 10% of the steps",
                                                kMaxWarmupSteps, kVitWarmupSteps)})
      .add_choice("decay", {"cosine", "steps"}, "Learning rate schedule")
      .add_int("decay_epochs", 5, 1, 1'000'000, "With decay = \"steps\": epochs between learning rate drops")
      .add_float("decay_rate", 0.2, 0, 1, "With decay = \"steps\": the learning rate multiplier of each drop")
      .add_int("val_pictures", 2000, 1, INT32_MAX, "With --val: maximum number of images validated after each epoch")
      .add_int("patience", DescribedDefault{"3; with a ViT, 0"}, 0, 1'000'000,
               "With --val: epochs without a better AP before early stopping; 0 disables it");
}

DetectorMethod::DetectorMethod(const AdaptJob& job, size_t image_count)
    : job_(job),
      setup_(add_detector(*this, job)),
      sampler_options_(read_sampler_options(job.recipe, setup_,
                                            job.run.inputs->pin_count("epoch_size", static_cast<int>(image_count)))),
      step_count_(read_step_count(job.recipe, setup_, sampler_options_.steps_per_epoch)),
      optimizer_config_(read_optimizer_config(job.recipe, has_vit(), step_count_, sampler_options_.steps_per_epoch)) {
  if (setup_.frozen_backbone) {
    setup_.frozen_backbone->enable_cache(TokenCache::Settings::read_environment(sampler_options_.cache_bytes),
                                         job.observer);
  }
  if (!job.data.validation) return;
  validation_dataset_ = make_validation_subset(job);
  early_stopping_patience_ = job.recipe.get_int("patience", has_vit() ? 0 : 3);
}

void DetectorMethod::set_training_samples(const std::string& dataset_name, const std::vector<Sample>& samples) {
  sampler_.emplace(dataset_name, samples, sampler_options_, preprocessing(), job_.observer);
}

TrainedDetector DetectorMethod::borrow_detector(float score_threshold) const {
  return {*setup_.network, job_.data.photos, setup_.resize_policy,
          job_.runtime,    score_threshold,  setup_.frozen_backbone};
}

std::vector<Phase> DetectorMethod::make_phases() {
  return {{optimizer_config_, setup_.parameter_groups, [this](const TensorMap& inputs) {
             return compute_detector_losses(*setup_.network, inputs, job_.runtime.precision,
                                            setup_.frozen_backbone.get());
           }}};
}

std::optional<Validation> DetectorMethod::get_validation() const {
  if (!validation_dataset_) return {};
  // A ViT's schedule has a minimum length, so a small dataset has hundreds of epochs.
  const int64_t interval =
      std::max<int64_t>(sampler_options_.steps_per_epoch, has_vit() ? step_count_ / kVitEpochCount : 0);
  return Validation{"ap", interval, early_stopping_patience_, [this] {
                      return compute_coco_metrics(*validation_dataset_,
                                                  run_detector(borrow_detector(), *validation_dataset_, job_.observer))
                          .ap;
                    }};
}

ModelFile DetectorMethod::to_model_file() const {
  return make_detector_file(*setup_.network, job_.data.photos, setup_.resize_policy,
                            setup_.frozen_backbone ? &setup_.frozen_backbone->reference : nullptr);
}

std::vector<Sample> filter_readable(const std::string& dataset_name, const std::vector<Sample>& samples,
                                    Observer& observer) {
  std::vector<Size> sizes(samples.size());
  const auto read_size = [&](size_t index) {
    read_annotation_orientation(samples[index]);
    read_image(samples[index].file, [&](Size oriented_size) {
      sizes[index] = oriented_size;
      return Size{1, 1};
    });
  };
  const std::vector<uint8_t> is_readable =
      for_each_readable_sharded("reading " + dataset_name, samples.size(), read_size, observer);
  all_gather_results(sizes);
  std::vector<Sample> readable_samples;
  for (size_t index = 0; index < samples.size(); ++index) {
    if (is_readable[index] == 0) continue;
    readable_samples.push_back(samples[index]);
    if (readable_samples.back().size == Size{}) readable_samples.back().size = sizes[index];
  }
  require(!readable_samples.empty(), "no readable image in {}", dataset_name);
  return readable_samples;
}

Dataset remove_empty_samples(Dataset data) {
  std::erase_if(data.samples, std::not_fn(has_object));
  require(!data.samples.empty(), "no image has a box to train on; crowd and difficult boxes are excluded");
  return data;
}

Dataset filter_training_samples(const Dataset& data, Recipe& recipe) {
  Dataset filtered = remove_empty_samples(data);
  if (recipe.get_string("empty_pictures") == "keep") return data;
  return filtered;
}

}  // namespace impasto
