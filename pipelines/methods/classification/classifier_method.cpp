#include "pipelines/methods/classification/classifier_method.h"

#include <algorithm>

#include "autograd/ops.h"
#include "base/text.h"
#include "kernels/image/image.h"
#include "pipelines/common/pretrained.h"
#include "pipelines/trained_classifier.h"

namespace impasto {
namespace {

/// A small dataset needs more epochs to reach this many optimizer steps.
constexpr int64_t kMinStepCount = 300;
constexpr int kDefaultBatchSize = 32, kMinBatchNormBatchSize = 8;
constexpr double kDefaultLearningRate = 0.003;

kernels::Augmentation read_augmentation(Recipe& recipe) {
  return {.min_area = recipe.get_float("min_crop_area"),
          .max_aspect = recipe.get_float("max_crop_aspect"),
          .rotation = recipe.get_float("rotation"),
          .flip_probability = recipe.get_float("flip"),
          .jitter = recipe.get_float("colour_jitter"),
          .hue = recipe.get_float("hue_jitter"),
          .grayscale_probability = recipe.get_float("grey")};
}

int64_t compute_step_count(Recipe& recipe, int64_t epoch_size, int batch_size, int default_epoch_count) {
  if (recipe.has("steps")) {
    const int step_count = recipe.get_int("steps");  // Always read, so it is not rejected as unused.
    if (!recipe.has("epochs")) return step_count;
  }
  return ceil_div(recipe.get_int("epochs", default_epoch_count) * epoch_size, batch_size);
}

OptimizerConfig read_optimizer_config(Recipe& recipe, int64_t step_count) {
  Schedule schedule;
  if (recipe.has("decay_steps")) {
    const int period = recipe.get_int("decay_steps");
    schedule.decay = Schedule::Decay::steps;
    schedule.decay_rate = recipe.get_float("decay_rate");
    for (int64_t step = period; step < step_count; step += period)
      schedule.milestones.push_back(static_cast<float>(static_cast<double>(step) / static_cast<double>(step_count)));
  }
  return recipe.get_optimizer_config(schedule);
}

/// Sets the defaults for fine-tuning a transformer, whose pretrained features SGD's learning rate would destroy.
void set_transformer_defaults(Recipe& recipe) {
  recipe.set_default("optimizer", "adamw");
  if (recipe.get_string("optimizer") == "sgd") return;
  recipe.set_default("learning_rate", 1e-5);
  recipe.set_default("head_rate_factor", 100.0);
  recipe.set_default("weight_decay", 0.05);
  recipe.set_default("max_gradient_norm", 1.0);
}

/// The statistics of a few images are too noisy for batch norm, and their gradient for the default learning rate.
void set_small_batch_defaults(Recipe& recipe) {
  const int batch_size = recipe.get_int("batch_size");
  if (batch_size >= kDefaultBatchSize) return;
  if (recipe.get_string("optimizer") == "sgd")
    recipe.set_default("learning_rate", kDefaultLearningRate * batch_size / kDefaultBatchSize);
  if (batch_size < kMinBatchNormBatchSize) recipe.set_default("batch_norm", "frozen");
}

/// Also sets the recipe's defaults that depend on the backbone.
Classifier& add_classifier(Module& parent, const AdaptJob& job, bool trains_backbone, int extra_output_count) {
  const Pretrained pretrained(job.recipe.get_string("backbone"), job.observer);
  if (pretrained.is_transformer())
    job.recipe.set_default("size", static_cast<double>(pretrained.image_processor->size));
  if (trains_backbone && !pretrained.tensors.empty()) set_small_batch_defaults(job.recipe);
  if (trains_backbone && pretrained.is_transformer()) set_transformer_defaults(job.recipe);
  auto& classifier = parent.add<Classifier>("classifier", pretrained,
                                            static_cast<int>(job.data.photos.classes.size()) + extra_output_count);
  pretrained.load_or_initialize(classifier, job.recipe.get_seed(), job.runtime.device);
  return classifier;
}

const AdaptJob& require_two_classes(const AdaptJob& job) {
  require(job.data.photos.classes.size() >= 2, "a classifier needs at least two classes; the photos have only {}",
          join_truncated(job.data.photos.classes, 1));
  return job;  // NOLINT(bugprone-return-const-ref-from-parameter): a base class initializer uses it
}

}  // namespace

RecipeSchema ClassifierMethodBase::make_schema() {
  return RecipeSchema()
      .add_string(
          "backbone", "resnet18",
          "An architecture, a Hugging Face name, a model directory or a weights file. A transformer defaults to its "
          "own size, adamw, learning_rate 1e-5, head_rate_factor 100, weight_decay 0.05 and max_gradient_norm 1")
      .add_int("size", 192, 32, 4096, "Edge length of the model's square input images")
      .add_int("batch_size", kDefaultBatchSize, 2, 16384,
               fmt::format("Images per step, over all ranks. With pretrained weights, a smaller batch scales SGD's "
                           "default learning_rate, and under {} batch_norm defaults to frozen",
                           kMinBatchNormBatchSize))
      .add_int("epochs", DescribedDefault{fmt::format("{}, or enough for {} steps", kDefaultEpochCount, kMinStepCount)},
               1, 1'000'000, "Passes over the photos")
      .add_int("steps", DescribedDefault{"from epochs"}, 1, INT32_MAX, "Training steps; ignored if epochs is set")
      .add_optimizer_keys(kDefaultLearningRate)
      .set_default("weight_decay", 5e-4)
      .set_default("warmup_steps", 20)
      .add_int("decay_steps", DescribedDefault{"cosine decay instead"}, 1, INT32_MAX,
               "Steps between learning rate drops")
      .add_float("decay_rate", 0.1, 0, 1, "With decay_steps: the learning rate multiplier of each drop")
      .add_float("head_rate_factor", 1, 0, 1000, "Learning rate multiplier of the layers that are not pretrained")
      .add_float("label_smoothing", 0.1, 0, 1, "Label smoothing of the cross-entropy loss")
      .add_choice("batch_norm", {"trained", "frozen"}, "Whether batch norm parameters and statistics are updated")
      .add_float("min_crop_area", 0.5, 0.01, 1, "Minimum area of a random crop, as a fraction of the image")
      .add_float("max_crop_aspect", 1.33, 1, 10, "Maximum aspect ratio of a random crop")
      .add_float("rotation", 10, 0, 180, "Maximum random rotation, in degrees")
      .add_float("flip", 0.5, 0, 1, "Probability of a horizontal flip")
      .add_float("colour_jitter", 0.4, 0, 1, "Strength of brightness, contrast and saturation jitter")
      .add_float("hue_jitter", 0.05, 0, 0.5, "Maximum hue shift, as a fraction of the color circle")
      .add_float("grey", 0.1, 0, 1, "Probability of conversion to grayscale");
}

ClassifierMethodBase::ClassifierMethodBase(const AdaptJob& job, bool trains_backbone, int extra_output_count)
    : runtime_(job.runtime),
      seed_(job.recipe.get_seed()),
      classifier_(add_classifier(*this, job, trains_backbone, extra_output_count)),
      image_size_(job.recipe.get_int("size")),
      batch_size_(job.recipe.get_int("batch_size")),
      head_lr_multiplier_(job.recipe.get_float("head_rate_factor")),
      label_smoothing_(job.recipe.get_float("label_smoothing")),
      trains_batch_norm_(job.recipe.get_string("batch_norm") == "trained"),
      augmentation_(read_augmentation(job.recipe)),
      classes_(job.data.photos.classes) {}

int ClassifierMethodBase::get_min_epoch_count(int64_t epoch_size) const {
  return static_cast<int>(ceil_div(kMinStepCount * batch_size_, epoch_size));
}

void ClassifierMethodBase::read_schedule(Recipe& recipe, int64_t epoch_size, int default_epoch_count) {
  total_steps_ = compute_step_count(recipe, epoch_size, batch_size_, default_epoch_count);
  optimizer_config_ = read_optimizer_config(recipe, total_steps_);
}

ModelFile ClassifierMethodBase::to_model_file() const {
  return TrainedClassifier::to_model_file(classifier_, classes_, image_size_);
}

Variable ClassifierMethodBase::embed_augmented(const std::vector<Tensor>& image_batches,
                                               const TensorMap& inputs) const {
  const Tensor pixels = image_batches.size() == 1 ? image_batches.front() : concat(image_batches);
  const Tensor rng_state = shard_rng_state(inputs.at("moment"), image_batches);
  const Tensor augmentation_params =
      kernels::sample_augmentations(pixels.size(0), augmentation_, rng_state, RngStreamId("views"));
  return classifier_.embed(kernels::apply_augmentations(pixels, augmentation_params, image_size_,
                                                        classifier_.preprocessing.scale, runtime_.precision),
                           rng_state);
}

Variable ClassifierMethodBase::compute_class_loss(const Variable& embeddings, const Tensor& labels) const {
  return cross_entropy(classifier_.head(embeddings), labels, label_smoothing_);
}

Phase ClassifierMethodBase::make_training_phase(std::function<Losses(const TensorMap&)> losses,
                                                std::vector<Variable*> new_parameters) {
  std::ranges::copy(classifier_.head.parameters(), std::back_inserter(new_parameters));
  std::vector<ParameterGroup> groups{
      {classifier_.backbone.select_parameters([this](const ParameterRole& role) { return is_trainable(role); })},
      {new_parameters, head_lr_multiplier_}};
  std::erase_if(groups, [](const ParameterGroup& group) { return group.parameters.empty(); });
  return {optimizer_config_, groups, std::move(losses)};
}

bool ClassifierMethodBase::is_trainable(const ParameterRole& role) const {
  return trains_batch_norm_ || !role.is_batch_norm;
}

ClassifierMethod::ClassifierMethod(const AdaptJob& job, int default_epoch_count, bool trains_backbone)
    : ClassifierMethodBase(require_two_classes(job), trains_backbone),
      photos_("photos", job.data.photos.samples, image_size_, job) {
  read_schedule(job.recipe, job.run.inputs->pin_count("epoch_size", photos_.count()),
                std::max(default_epoch_count, get_min_epoch_count(std::ssize(job.data.photos.samples))));
  std::vector<bool> has_photo(classes_.size());
  for (const Sample& sample : photos_.cache().samples()) has_photo[sample.label] = true;
  const auto missing = std::find(has_photo.begin(), has_photo.end(), false);
  if (missing != has_photo.end()) fail("the class {} has no readable photo", classes_[missing - has_photo.begin()]);
}

}  // namespace impasto
