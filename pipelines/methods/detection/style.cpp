// Kadish, Risi and Løvlie's method: stylizes every photo once, keeps its boxes, and trains a detector only on the
// stylized images. The source-only baseline trains the same detector on the original photos.
#include "pipelines/methods/detection/detector_method.h"
#include "pipelines/methods/stylized_data/offline.h"

namespace impasto {
namespace {

class PhotoOnlyDetector : public DetectorMethod {
 public:
  PhotoOnlyDetector(const AdaptJob& job, Dataset photos)
      : DetectorMethod(job, photos.samples.size()), photos_(std::move(photos)) {
    job.recipe.record_data_checksum("photos", photos_.samples);
    if (!has_vit()) set_training_samples("photos", photos_.samples);
  }

  void prepare() override {
    if (has_vit()) set_training_samples("photos", photos_.samples);
  }

 private:
  const Dataset photos_;
};

class StyleDetector : public DetectorMethod {
 public:
  StyleDetector(const AdaptJob& job, OfflineStylization stylization)
      : DetectorMethod(job, stylization.count()), stylization_(std::move(stylization)) {}

  void prepare() override { set_training_samples("stylized photos", stylization_.load_or_generate()); }
  std::vector<StyleExample> make_style_examples(int count) const override {
    return stylization_.make_style_examples(count);
  }

 private:
  OfflineStylization stylization_;
};

std::unique_ptr<Method> make_photo_only_detector(const AdaptJob& job) {
  return std::make_unique<PhotoOnlyDetector>(job, filter_training_samples(job.data.photos, job.recipe));
}

std::unique_ptr<Method> make_style_detector(const AdaptJob& job) {
  return std::make_unique<StyleDetector>(job, OfflineStylization(job));
}

}  // namespace

MethodDefinition define_photo_only_detector() {
  return {.name = "photo-only",
          .description = "Source-only baseline: trains Faster R-CNN on the photos",
          .labels = Dataset::Labels::boxes,
          .schema = DetectorMethod::make_schema(),
          .factory = make_photo_only_detector,
          .stylized = MethodDefinition::Stylized::ignored};
}

MethodDefinition define_style_detector() {
  return {.name = "style",
          .description = "Trains Faster R-CNN on stylized photos only (Kadish et al., 2021)",
          .labels = Dataset::Labels::boxes,
          .schema = DetectorMethod::make_schema().add_keys(OfflineStylization::make_schema()),
          .factory = make_style_detector,
          .stylized = MethodDefinition::Stylized::used};
}

}  // namespace impasto
