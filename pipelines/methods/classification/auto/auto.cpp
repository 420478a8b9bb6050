// The default method for classes. With a transformer as the backbone, it fits a head to the frozen embeddings. With a
// convolutional one, that tagger is the teacher of student.cpp.
#include <algorithm>

#include "pipelines/methods/classification/auto/student.h"
#include "pipelines/methods/classification/auto/tagging_fitter.h"
#include "pipelines/methods/self_training/target_subset.h"
#include "pipelines/reports/run_report.h"

namespace impasto {
namespace {

/// It takes no gradient steps. The embedding cache makes it resumable.
class FrozenTagger : public Method {
 public:
  explicit FrozenTagger(const AdaptJob& job) : photos_(job.data.photos), fitter_(job, "backbone") {
    if (!photos_.samples.empty()) job.recipe.record_data_checksum("photos", photos_.samples);
    if (!job.data.art) return;
    art_ = sample_target_subset(job);
    job.recipe.record_data_checksum("art", art_);
  }

  int64_t total_steps() const override { return 0; }
  TensorMap make_batch(int64_t /*step*/) const override { return {}; }
  std::vector<Phase> make_phases() override { return {}; }

  Metrics compute_initial_state() override {
    return tagger_.emplace(fitter_.fit(art_)).compute_diagnostics(photos_.classes);
  }

  ModelFile to_model_file() const override { return fitter_.to_model_file(tagger_.value().result.head); }

  void write_report(const fs::path& run_directory, const ModelFile& model) const override {
    write_run_report(run_directory, model, {}, summarize_tags(tagger_.value()));
  }

 private:
  TaggingSummary summarize_tags(const FittedTagger& tagger) const {
    const size_t art_count = tagger.art_indices.size(), class_count = photos_.classes.size();
    TaggingSummary summary{.art_count = static_cast<int64_t>(art_count),
                           .classes{class_count, TaggingSummary::Class()}};
    for (const Sample& sample : photos_.samples) {
      for (const int label : get_class_labels(sample)) ++summary.classes[label].labeled_count;
    }
    if (art_count == 0) return summary;
    const std::vector<float> confidences = tagger.result.art_output.confidences.to_floats();
    std::vector<bool> is_untagged(art_count, true);
    for (size_t label = 0; label < class_count; ++label) {
      const auto get_confidence = [&](size_t row) { return confidences[row * class_count + label]; };
      std::vector<size_t> rows;
      for (size_t row = 0; row < art_count; ++row) {
        if (get_confidence(row) < kDefaultMinTagConfidence) continue;
        rows.push_back(row);
        is_untagged[row] = false;
      }
      summary.classes[label].tagged_count = std::ssize(rows);
      std::ranges::stable_sort(rows, std::greater(), get_confidence);
      rows.resize(std::min(rows.size(), TaggingSummary::kExampleCount));
      for (const size_t row : rows) summary.classes[label].examples.push_back(art_[tagger.art_indices[row]]);
    }
    summary.untagged_count = std::ranges::count(is_untagged, true);
    return summary;
  }

  const Dataset& photos_;
  const TaggingFitter fitter_;
  std::vector<Sample> art_;
  std::optional<FittedTagger> tagger_;
};

RecipeSchema make_tagger_schema() {
  return RecipeSchema()
      .add_string("backbone", "siglip",
                  "A transformer, which stays frozen, or a convolutional network, which is trained as its student: an "
                  "architecture, a Hugging Face name, a model directory or a weights file")
      .add_keys(make_tagging_schema())
      .add_keys(make_target_subset_schema());
}

/// Returns an option or recipe key of the job that only a student uses.
std::optional<std::string> find_student_setting(const AdaptJob& job) {
  if (job.data.stylized) return "--stylized";
  const RecipeSchema tagger_schema = make_tagger_schema();
  for (const auto& [key, value] : job.recipe.values()) {
    if (key == "cache_mb" || (key != "method" && tagger_schema.find_key(key) == nullptr)) return key;
  }
  return {};
}

std::unique_ptr<Method> make_auto(const AdaptJob& job) {
  const std::optional<std::string> setting = find_student_setting(job);
  if (setting && !job.recipe.has("backbone")) {
    job.observer.note(fmt::format(
        "training a resnet18 student, because {} applies only to one; without it, the model is more accurate",
        *setting));
    job.recipe.set_default("backbone", "resnet18");
  }
  const std::string backbone = job.recipe.get_string("backbone");
  if (!Pretrained(backbone, job.observer, Pretrained::Loading::deferred).is_transformer()) return make_student(job);
  require<UsageError>(!setting,
                      "{} applies only to a convolutional backbone: method auto keeps {} frozen. Remove it, or "
                      "fine-tune with --method self-training",
                      setting.value_or(""), backbone);
  return std::make_unique<FrozenTagger>(job);
}

}  // namespace

MethodDefinition define_auto() {
  RecipeSchema schema = make_tagger_schema();
  const RecipeSchema student_schema = make_student_schema();
  for (RecipeKey key : student_schema.keys()) {
    key.description = "Student only. " + key.description;
    if (schema.find_key(key.name) == nullptr) schema.add_key(key);
  }
  return {.name = "auto",
          .description = "Tags with a frozen transformer, from class names and photos, and adapts to the art",
          .labels = Dataset::Labels::classes,
          .schema = schema,
          .factory = make_auto,
          .stylized = MethodDefinition::Stylized::used,
          .supports_tags = true};
}

}  // namespace impasto
