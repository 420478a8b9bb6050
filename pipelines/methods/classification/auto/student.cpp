#include "pipelines/methods/classification/auto/student.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "autograd/ops.h"
#include "base/parallel.h"
#include "distributed/sharding.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/inference/classifier_outputs.h"
#include "pipelines/methods/classification/auto/tagging_fitter.h"
#include "pipelines/methods/classification/classifier_method.h"
#include "pipelines/methods/self_training/target_subset.h"
#include "pipelines/methods/stylized_data/sampler.h"

namespace impasto {
namespace {

constexpr int kStudentEpochCount = 3, kMinStudentStepCount = 400;
/// By default an artwork is sampled this many times as often as a photo.
constexpr double kArtSamplingWeight = 2;
constexpr int kMaxDiagnosticImageCount = 512;

/// The same rule as the teacher's.
ClassifierOutputs choose_outputs(const Dataset& photos) {
  const auto has_several_tags = [](const Sample& sample) { return sample.tags.size() > 1; };
  return std::ranges::all_of(photos.samples, &Sample::is_correction) ||
                 std::ranges::any_of(photos.samples, has_several_tags)
             ? ClassifierOutputs::multi_label
             : ClassifierOutputs::single_label;
}

int get_presence_count(const Dataset& photos) {
  const int class_count = static_cast<int>(photos.classes.size());
  return get_output_count(choose_outputs(photos), class_count) - class_count;
}

/// Every image has a row of targets, one for each output: the classes' probabilities, and then the presence
/// probabilities. Those of the art come from the teacher, and those of the photos from their labels.
class Student : public ClassifierMethodBase {
 public:
  Student(const AdaptJob& job, TaggingFitter teacher, const std::vector<Sample>& art)
      : ClassifierMethodBase(job, true, get_presence_count(job.data.photos)),
        outputs_(choose_outputs(job.data.photos)),
        class_count_(static_cast<int>(classes_.size())),
        output_count_(classifier_.class_count),
        teacher_(std::move(teacher)),
        art_("art", art, image_size_, job),
        art_order_(art_.count(), seed_, RngStreamId("student art")),
        art_buffer_(add<TargetBuffer<float>>("art_targets", assign_target_slots(job, art, art_.cache().samples()),
                                             output_count_)) {
    if (!job.data.photos.samples.empty()) add_photos(job);
    const int epoch_size = job.run.inputs->pin_count("epoch_size", art_.count() + (photos_ ? photos_->count() : 0));
    const auto min_epoch_count = static_cast<int>(ceil_div(kMinStudentStepCount * batch_size_, epoch_size));
    read_schedule(job.recipe, epoch_size, std::max(kStudentEpochCount, min_epoch_count));
    get_local_shard(batch_size_ - stylized_count_);  // Throws if it is too small for the ranks.
    if (outputs_ == ClassifierOutputs::multi_label) initialize_presence_bias();
  }

  Metrics compute_initial_state() override {
    const FittedTagger tagger = teacher_->fit(art_.cache().samples());
    const std::vector<float> probabilities = softmax(tagger.result.art_output.logits).value().to_floats();
    const std::vector<float> confidences = tagger.result.art_output.confidences.to_floats();
    std::vector<float> targets(static_cast<size_t>(art_.count()) * output_count_);
    for (size_t row = 0; row < tagger.art_indices.size(); ++row) {
      const auto get_row = [&](const auto& rows) { return std::span(rows).subspan(row * class_count_, class_count_); };
      std::ranges::copy(make_targets(get_row(probabilities), get_row(confidences)),
                        &targets[tagger.art_indices[row] * output_count_]);
    }
    art_buffer_.write_by_image(targets);
    return tagger.compute_diagnostics(classes_);
  }

  void begin_round(int64_t /*first_step*/) override {
    teacher_.reset();  // Frees its weights.
    art_targets_ = art_buffer_.read_by_image();
  }

  TensorMap make_batch(int64_t step) const override {
    TensorMap batch;
    std::vector<float> targets;
    if (stylized_count_ < batch_size_) sample_real_images(batch, step, targets);
    if (stylized_count_ > 0) {
      stylized_->sample(batch, step, stylized_count_);
      const Tensor labels = batch.extract("stylized.labels").mapped();
      for (const int32_t label : std::span(labels.data<int32_t>(), labels.size(0)))
        targets.append_range(photo_targets_[label]);
    }
    batch["targets"] = Tensor::from_vector({static_cast<int>(targets.size()) / output_count_, output_count_}, targets);
    return batch;
  }

  std::vector<Phase> make_phases() override {
    return {make_training_phase([this](const TensorMap& inputs) -> Losses {
      std::vector<Tensor> pixels;
      if (stylized_count_ < batch_size_) pixels.push_back(inputs.at("real.pixels"));
      if (stylized_count_ > 0) pixels.push_back(stylized_->stylize_batch(inputs));
      const Variable logits = classifier_.head(embed_augmented(pixels, inputs)), targets = inputs.at("targets");
      const auto get_classes = [&](const Variable& rows) { return slice(rows, 1, 0, class_count_); };
      const auto get_presence = [&](const Variable& rows) { return slice(rows, 1, class_count_, output_count_); };
      const Variable mean_presence_loss = binary_cross_entropy_with_logits(get_presence(logits), get_presence(targets));
      return {{"class", kl_div(log_softmax(get_classes(logits)), get_classes(targets))},
              {"presence", mean_presence_loss * static_cast<float>(output_count_ - class_count_)}};
    })};
  }

  std::vector<int64_t> get_round_end_steps() const override { return {total_steps()}; }

  Metrics end_round() override {
    const std::vector<int> indices = art_.get_evenly_spaced_indices(kMaxDiagnosticImageCount);
    const auto compute_logits = [&](const Tensor& pixels) {
      return classifier_(classifier_.preprocessing.to_input(pixels, runtime_.precision)).value();
    };
    const std::vector<float> logits = art_.compute_rows(indices, compute_logits, runtime_.device).to_floats();
    const auto get_top_class = [&](const std::vector<float>& rows, size_t row) {
      const float* first = &rows[row * output_count_];
      return std::max_element(first, first + class_count_) - first;
    };
    double agreement_count = 0;
    for (size_t row = 0; row < indices.size(); ++row)
      agreement_count += get_top_class(logits, row) == get_top_class(art_targets_, indices[row]) ? 1 : 0;
    return {{"agreement_with_teacher", agreement_count / static_cast<double>(indices.size())}};
  }

  ModelFile to_model_file() const override {
    ModelFile file = ClassifierMethodBase::to_model_file();
    write_classifier_outputs(outputs_, file);
    return file;
  }

  std::vector<StyleExample> make_style_examples(int count) const override {
    return stylized_ ? stylized_->make_style_examples(count) : std::vector<StyleExample>();
  }

 private:
  std::vector<float> make_targets(std::span<const float> probabilities, std::span<const float> confidences) const {
    std::vector<float> targets;
    const float smoothing =
        label_smoothing_ * std::reduce(probabilities.begin(), probabilities.end()) / static_cast<float>(class_count_);
    for (const float probability : probabilities) targets.push_back((1 - label_smoothing_) * probability + smoothing);
    if (outputs_ == ClassifierOutputs::multi_label) {
      targets.append_range(confidences);
    } else {
      targets.push_back(std::min(std::reduce(confidences.begin(), confidences.end()), 1.0F));
    }
    return targets;
  }

  /// Returns `photos` with labels that index photo_targets_, in which a single class's row is its label.
  std::vector<Sample> assign_photo_targets(std::vector<Sample> photos) {
    std::map<std::vector<int>, int> rows_by_tags;
    const auto find_or_add_row = [&](const std::vector<int>& tags) {
      const auto [row, is_new] = rows_by_tags.try_emplace(tags, static_cast<int>(photo_targets_.size()));
      if (!is_new) return row->second;
      std::vector<float> probabilities(class_count_), confidences(class_count_);
      for (const int label : tags) {
        probabilities[label] = 1 / static_cast<float>(tags.size());
        confidences[label] = 1;
      }
      photo_targets_.push_back(make_targets(probabilities, confidences));
      return row->second;
    };
    for (int label = 0; label < class_count_; ++label) find_or_add_row({label});
    for (Sample& photo : photos) photo.label = find_or_add_row(get_class_labels(photo));
    return photos;
  }

  void add_photos(const AdaptJob& job) {
    photos_.emplace("photos", assign_photo_targets(job.data.photos.samples), image_size_, job);
    photo_order_.emplace(photos_->count(), seed_, RngStreamId("student photos"));
    const double art_weight = kArtSamplingWeight * art_.count();
    const double art_fraction = job.recipe.get_float("art_share", art_weight / (art_weight + photos_->count()));
    const double stylized_fraction = (1 - art_fraction) * job.recipe.get_float("stylized_share");
    stylized_count_ = static_cast<int>(std::lround(stylized_fraction * batch_size_));
    if (stylized_count_ == 0) {
      real_art_fraction_ = art_fraction;
    } else {
      stylized_count_ = std::min(std::max(stylized_count_, get_process_group().world_size), batch_size_);
      real_art_fraction_ = std::min(art_fraction * batch_size_ / std::max(batch_size_ - stylized_count_, 1), 1.0);
    }
    stylized_.emplace(job, *photos_, &art_.cache().samples());
    stylized_->check_batch_size(stylized_count_);
  }

  /// Starts each class at the prior of one tag per image. At 0.5, the absent classes would dominate the first steps.
  void initialize_presence_bias() {
    const Tensor bias = classifier_.head.bias.value().slice(class_count_, class_count_);
    bias.upload(std::vector(class_count_, -std::log(static_cast<float>(class_count_))).data());
  }

  /// Interleaves art and photos in one tensor, so that its shape is constant whatever their ratio.
  void sample_real_images(TensorMap& batch, int64_t step, std::vector<float>& targets) const {
    const Shard shard = get_local_shard(batch_size_ - stylized_count_);
    const auto count_art_before = [&](int64_t position) {
      return static_cast<int64_t>(static_cast<double>(position) * real_art_fraction_);
    };
    std::vector<std::pair<const ImageSampler*, int>> images;
    const int64_t first_position = step * shard.global_count + shard.first;
    for (int64_t position = first_position; position < first_position + shard.count; ++position) {
      const int64_t art_position = count_art_before(position);
      if (count_art_before(position + 1) > art_position) {
        const int index = art_order_.get_batch_indices(art_position, 1).front();
        images.emplace_back(&art_, index);
        targets.append_range(
            std::span(art_targets_).subspan(static_cast<size_t>(index) * output_count_, output_count_));
      } else {
        const int index = photo_order_->get_batch_indices(position - art_position, 1).front();
        images.emplace_back(&*photos_, index);
        targets.append_range(photo_targets_[photos_->cache().samples()[index].label]);
      }
    }
    const Tensor& pixels = batch["real.pixels"] = make_empty_image_batch(shard.count, {image_size_, image_size_});
    parallel_for(shard.count, [&](int64_t row) {
      const auto& [sampler, index] = images[row];
      copy_image_to_batch(pixels, static_cast<int>(row), *sampler->cache().get_image(index));
    });
  }

  const ClassifierOutputs outputs_;
  const int class_count_, output_count_;
  std::optional<TaggingFitter> teacher_;
  const ImageSampler art_;
  const ShuffledIndexSampler art_order_;
  TargetBuffer<float>& art_buffer_;
  std::vector<float> art_targets_;  ///< The host's copy of `art_buffer_`.
  // These are unset or empty without photos.
  std::optional<ImageSampler> photos_;
  std::optional<ShuffledIndexSampler> photo_order_;
  std::optional<StylizedImageSampler> stylized_;
  std::vector<std::vector<float>> photo_targets_;
  int stylized_count_ = 0;        ///< Per batch.
  double real_art_fraction_ = 1;  ///< Of the images that are not stylized.
};

}  // namespace

RecipeSchema make_student_schema() {
  const auto get_optimizer_default = [](double sgd, double adam) {
    return DefaultByChoice{"optimizer", {{"sgd", sgd}, {"adam", adam}, {"adamw", adam}}};
  };
  return RecipeSchema()
      .add_string("teacher", "siglip", "The transformer that labels the art")
      .add_keys(ClassifierMethodBase::make_schema())
      .set_default("size", 128)
      .set_string_default("optimizer", "adamw")
      .set_default("learning_rate", get_optimizer_default(0.003, 4e-4))
      .set_default("weight_decay", DefaultByChoice{"optimizer", {{"sgd", 5e-4}, {"adam", 5e-4}, {"adamw", 0.05}}})
      .set_default("head_rate_factor", get_optimizer_default(1, 5))
      .set_default("label_smoothing", 0)
      .add_int("epochs",
               DescribedDefault{fmt::format("{}, or enough for {} steps", kStudentEpochCount, kMinStudentStepCount)}, 1,
               1'000'000, "An epoch has as many images as there are artworks and photos")
      .add_float("art_share", DescribedDefault{"an artwork is sampled twice as often as a photo"}, 0, 1,
                 "Fraction of each batch that is art")
      .add_float("stylized_share", 0.4, 0, 1, "Fraction of each batch's photos that is stylized")
      .add_keys(StylizedImageSampler::make_schema())
      .set_default("max_styles", 200);
}

std::unique_ptr<Method> make_student(const AdaptJob& job) {
  require<UsageError>(job.data.art.has_value(),
                      "a convolutional backbone needs --art to learn from; to train it on the photos alone, use "
                      "--method photo-only");
  require<UsageError>(!job.data.stylized || !job.data.photos.samples.empty(), "--stylized needs --photos");
  TaggingFitter teacher(job, "teacher");  // First, so that a failed download stops the run at once.
  return std::make_unique<Student>(job, std::move(teacher), sample_target_subset(job));
}

}  // namespace impasto
