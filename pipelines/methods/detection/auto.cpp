// The default method for boxes: Faster R-CNN on a frozen DINOv2, starting from the built-in detector. DINOv2's features
// already transfer to art, so stylized photos and self-training are off unless the recipe asks for them. With a ResNet,
// both are on, as in the method self-training.
#include <algorithm>

#include "pipelines/methods/detection/self_training.h"

namespace impasto {
namespace {

constexpr int kDefaultRoundCount = 2;

bool has_any_key(const Recipe& recipe, std::initializer_list<const char*> keys) {
  return std::ranges::any_of(keys, [&](const char* key) { return recipe.has(key); });
}

class AutoDetector : public AdaptedDetector {
 public:
  static RecipeSchema make_schema() {
    return AdaptedDetector::make_schema()
        .set_string_default("backbone", "dinov2")
        .add_choice("stylized_photos", {"no", "yes"},
                    "Whether to also train on stylized photos; yes with a ResNet, --stylized or a key of the stylizer")
        .add_int(
            "self_training_rounds",
            DescribedDefault{fmt::format("0; {} with a ResNet, teacher_confidence or max_art", kDefaultRoundCount)}, 0,
            1000, "Pseudo-labeling rounds on the art; 0 disables self-training");
  }

  explicit AutoDetector(const AdaptJob& job)
      : AdaptedDetector(job, filter_training_samples(job.data.photos, job.recipe)) {
    Recipe& recipe = job.recipe;
    const bool needs_adaptation = !has_vit() && job.data.art;
    if (needs_adaptation || job.data.stylized ||
        has_any_key(recipe, {"stylizer", "num_styles", "alpha", "content_size", "style_size"})) {
      recipe.set_default("stylized_photos", "yes");
    }
    const bool uses_stylized_photos = recipe.get_string("stylized_photos") == "yes";
    const bool self_trains = needs_adaptation || has_any_key(recipe, {"teacher_confidence", "max_art"});
    const int round_count = recipe.get_int("self_training_rounds", self_trains ? kDefaultRoundCount : 0);
    add_parts(uses_stylized_photos, round_count);
    if (job.data.art && !uses_stylized_photos && round_count == 0)
      job.observer.note("the art is not trained on; the recipe keys self_training_rounds and stylized_photos use it");
  }
};

std::unique_ptr<Method> make_auto_detector(const AdaptJob& job) {
  if (has_any_key(job.recipe, {"trained_stages", "max_size", "squash"})) job.recipe.set_default("backbone", "resnet18");
  return std::make_unique<AutoDetector>(job);
}

}  // namespace

MethodDefinition define_auto_detector() {
  return {.name = "auto",
          .description = "Trains Faster R-CNN on a frozen DINOv2, starting from the built-in detector",
          .labels = Dataset::Labels::boxes,
          .schema = AutoDetector::make_schema(),
          .factory = make_auto_detector,
          .stylized = MethodDefinition::Stylized::used};
}

}  // namespace impasto
