// Self-training for classification. Training starts on real and stylized photos. At the end of each round a teacher
// pseudo-labels the art, and the high-confidence images are added to every batch of the next round.
#include "distributed/sharding.h"
#include "pipelines/methods/classification/classifier_method.h"
#include "pipelines/methods/classification/domain_head.h"
#include "pipelines/methods/self_training/pseudo_labeler.h"
#include "pipelines/methods/self_training/target_subset.h"
#include "pipelines/methods/stylized_data/sampler.h"

namespace impasto {

MethodDefinition define_style();

namespace {

constexpr size_t kMinArtPerClass = 20;

/// Returns enough epochs for 4 passes over the art, given that art fills half of each batch.
int compute_art_epoch_count(size_t art_count, size_t photo_count) {
  return static_cast<int>(ceil_div(8 * art_count, photo_count));
}

/// Class-balanced oversampling: returns the indices of the pseudo-labeled images, each repeated
/// round(sqrt(max_class_count / class_count)) times, and at most 3 times.
std::vector<int> make_balanced_indices(const std::vector<int>& labels, size_t class_count) {
  std::vector<double> counts(class_count);
  for (const int label : labels) {
    if (label >= 0) ++counts[label];
  }
  std::vector<int> balanced_indices;
  const double max_class_count = std::ranges::max(counts);
  for (int image_index = 0; image_index < std::ssize(labels); ++image_index) {
    if (labels[image_index] < 0) continue;
    balanced_indices.insert(balanced_indices.end(),
                            std::min(std::lround(std::sqrt(max_class_count / counts[labels[image_index]])), 3L),
                            image_index);
  }
  return balanced_indices;
}

class SelfTrainingClassifier : public ClassifierMethod {
 public:
  static RecipeSchema make_schema() {
    RecipeSchema schema = ClassifierMethod::make_schema();
    RecipeKey domain_weight = DomainHead::make_schema().get_key("domain_weight");
    domain_weight.default_value = DescribedDefault{"no domain loss"};
    domain_weight.description += fmt::format(
        "; only with fewer than {} artworks per class, where setting it selects the method style", kMinArtPerClass);
    return schema
        .set_default("epochs",
                     DescribedDefault{schema.get_key("epochs").format_default() + " and 4 passes over the art"})
        .add_keys(StylizedImageSampler::make_schema())
        .add_float("art_share", 0.5, 0, 0.9, "Fraction of each batch that is pseudo-labeled art")
        .add_float("stylized_share", 0.5, 0, 1, "Fraction of each batch's photos that is stylized")
        .add_int("lessons", 5, 1, 1000, "Pseudo-labeling rounds")
        .add_keys(make_target_subset_schema())
        .add_keys(PseudoLabeler::make_schema())
        .add_key(domain_weight);
  }

  SelfTrainingClassifier(const AdaptJob& job, const std::vector<Sample>& art, bool self_trains)
      : ClassifierMethod(
            job, std::max(kDefaultEpochCount, compute_art_epoch_count(art.size(), job.data.photos.samples.size()))),
        self_trains_(self_trains),
        art_fraction_(job.recipe.get_float("art_share")),
        stylized_fraction_(job.recipe.get_float("stylized_share")),
        pseudo_label_rounds_(job.recipe.get_int("lessons")),
        art_("art", art, image_size_, job),
        stylized_(job, photos_, &art_.cache().samples()),
        pseudo_labeler_(
            art_, photos_, job,
            static_cast<double>(total_steps() * batch_size_) / (int64_t{kDefaultEpochCount} * photos_.count())),
        label_buffer_(add<TargetBuffer<float>>("art_labels", assign_target_slots(job, art, art_.cache().samples()))) {
    // Batches contain art only after the first round, so validate their shard sizes now.
    const BatchComposition composition = get_batch_composition(self_trains);
    for (const int count : {composition.real_count, composition.art_count}) get_local_shard(count);
    stylized_.check_batch_size(composition.stylized_count);
  }

  void prepare() override {
    if (self_trains_) pseudo_labeler_.cache_pretrained_features(classifier_);
  }

  /// The first pseudo-labels are generated after 1/6 of the steps. The last end_round() only reports diagnostics.
  std::vector<int64_t> get_round_end_steps() const override {
    if (!self_trains_) return {};
    std::vector<int64_t> steps;
    const int64_t first_round_end = total_steps() / 6;
    for (int round = 0; round <= pseudo_label_rounds_; ++round)
      steps.push_back(first_round_end + (total_steps() - first_round_end) * round / pseudo_label_rounds_);
    return steps;
  }

  Metrics end_round() override {
    PseudoLabeler::PseudoLabels pseudo_labels =
        pseudo_labeler_.generate_pseudo_labels(classifier_, augmentation_, read_pseudo_labels());
    for (int& label : pseudo_labels.labels) ++label;  // Stored as label + 1, so the initial zeros mean unlabeled.
    label_buffer_.write_by_image({pseudo_labels.labels.begin(), pseudo_labels.labels.end()});
    return pseudo_labels.diagnostics;
  }

  void begin_round(int64_t first_step) override {
    labels_ = read_pseudo_labels();
    balanced_indices_ = make_balanced_indices(labels_, classes_.size());
    order_.emplace(balanced_indices_.size(), seed_ + first_step, RngStreamId("syllabus"));
  }

  TensorMap make_batch(int64_t step) const override {
    const auto [real_count, stylized_count, art_count] =
        get_batch_composition(std::ssize(balanced_indices_) >= batch_size_);
    TensorMap batch;
    if (real_count > 0) photos_.sample(batch, "real", step, real_count);
    if (stylized_count > 0) stylized_.sample(batch, step, stylized_count);
    if (art_count > 0) sample_art(batch, step, art_count);
    return batch;
  }

  std::vector<Phase> make_phases() override {
    return {make_training_phase([this](const TensorMap& inputs) -> Losses {
      std::vector<Tensor> pixels, labels;
      for (const std::string source : {"real", "stylized", "art"}) {
        if (!inputs.contains(source + ".pixels")) continue;
        pixels.push_back(source == "stylized" ? stylized_.stylize_batch(inputs) : inputs.at(source + ".pixels"));
        labels.push_back(inputs.at(source + ".labels"));
      }
      return {{"class", compute_class_loss(embed_augmented(pixels, inputs), concat(labels))}};
    })};
  }

  std::vector<StyleExample> make_style_examples(int count) const override {
    return stylized_.make_style_examples(count);
  }

 private:
  struct BatchComposition {
    int real_count, stylized_count, art_count;
  };

  std::vector<int> read_pseudo_labels() const {
    const std::vector<float> stored = label_buffer_.read_by_image();
    std::vector<int> labels(stored.begin(), stored.end());
    for (int& label : labels) --label;
    return labels;
  }

  BatchComposition get_batch_composition(bool with_art) const {
    const auto scale_count = [](float fraction, int count) {
      return static_cast<int>(fraction * static_cast<float>(count));
    };
    const int art_count = with_art ? scale_count(art_fraction_, batch_size_) : 0;
    const int stylized_count = scale_count(stylized_fraction_, batch_size_ - art_count);
    return {batch_size_ - art_count - stylized_count, stylized_count, art_count};
  }

  void sample_art(TensorMap& batch, int64_t step, int count) const {
    std::vector<int> indices, labels;
    for (const int position : get_local_shard(count).slice(order_->get_batch_indices(step, count))) {
      indices.push_back(balanced_indices_[position]);
      labels.push_back(labels_[indices.back()]);
    }
    batch["art.pixels"] = art_.load_pixels(indices);
    batch["art.labels"] = Tensor::from_vector({static_cast<int>(labels.size())}, labels);
  }

  const bool self_trains_;
  const float art_fraction_, stylized_fraction_;
  const int pseudo_label_rounds_;
  const ImageSampler art_;
  const StylizedImageSampler stylized_;
  PseudoLabeler pseudo_labeler_;
  TargetBuffer<float>& label_buffer_;
  std::vector<int> labels_, balanced_indices_;
  std::optional<ShuffledIndexSampler> order_;
};

std::unique_ptr<Method> make_self_training(const AdaptJob& job) {
  const size_t art_count = job.get_art().samples.size();
  const size_t min_art_count = kMinArtPerClass * job.data.photos.classes.size();
  const bool self_trains = art_count >= min_art_count;
  if (!self_trains) {
    job.observer.note(
        fmt::format("fewer than {} artworks ({} per class): no self-training; the {} are used only as styles",
                    min_art_count, kMinArtPerClass, art_count));
  }
  if (!job.recipe.has("domain_weight"))
    return std::make_unique<SelfTrainingClassifier>(job, sample_target_subset(job), self_trains);

  require<UsageError>(
      !self_trains,
      "method self-training has no domain loss; remove the recipe key domain_weight, or use method style");
  job.observer.note("using method style: the recipe sets domain_weight");
  const MethodDefinition style = define_style();
  job.recipe.set_schema(style.schema);
  return style.factory(job);
}

}  // namespace

MethodDefinition define_self_training() {
  return {.name = "self-training",
          .description = "Trains on real and stylized photos, then self-trains on pseudo-labeled art",
          .labels = Dataset::Labels::classes,
          .schema = SelfTrainingClassifier::make_schema(),
          .factory = make_self_training,
          .stylized = MethodDefinition::Stylized::used};
}

}  // namespace impasto
