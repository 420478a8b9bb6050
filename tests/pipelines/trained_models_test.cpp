#include "models/detection/load_pretrained.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/inference/trained_detector.h"
#include "pipelines/stylization/stylizer.h"
#include "pipelines/trained_classifier.h"
#include "tests/support/catch.h"
#include "tests/support/images.h"
#include "tests/support/scratch.h"

namespace impasto::test {
namespace {

struct ClassifierFixture {
  ClassifierFixture() { network.initialize(0, Device::cpu); }

  ModelFile to_model_file() const { return TrainedClassifier::to_model_file(network, classes, 32); }
  std::vector<float> compute_logits(const TrainedClassifier& classifier) const {
    return classifier.compute_logits(pixels).to_floats();
  }

  std::vector<std::string> classes{"dog", "cat"};
  Classifier network{"resnet18", 2};
  Tensor pixels = to_image_batch(make_gradient_image({32, 32}), Device::cpu);
};

}  // namespace

TEST_CASE_METHOD(ClassifierFixture, "A borrowed trainable classifier matches its file, and requires evaluation mode") {
  network.set_requires_grad();
  const TrainedClassifier borrowed(network, classes, 32, {});
  CHECK_THAT(compute_logits(borrowed), Catch::Matchers::Approx(compute_logits({to_model_file(), {}})).margin(1e-4));
  network.train();
  CHECK_THROWS_WITH(compute_logits(borrowed), HasSubstring("call eval()"));
  CHECK_THROWS_WITH(TrainedClassifier(network, {"dog"}, 32, {}), HasSubstring("got 1 class names, expected 2"));
}

TEST_CASE_METHOD(ClassifierFixture, "A classifier runs with the preprocessing in its file") {
  ModelFile file = to_model_file();
  file.set_text("preprocessing", "squash, -1 to 1");
  CHECK(compute_logits({file, {}}) ==
        network(kSignedUnitPreprocessing.to_input(pixels, DType::f32)).value().to_floats());
  file.set_text("preprocessing", "squash, clip");
  CHECK_THROWS_WITH(TrainedClassifier(file, {}), HasSubstring("unsupported preprocessing \"squash, clip\""));
}

TEST_CASE("A Johnson net's file must have the preprocessing of its stored weights") {
  TransformNet network(4);
  network.initialize(0, Device::cpu);
  const ModelFile file = Stylizer::to_model_file(network).set_text("preprocessing", "imagenet");
  CHECK_THROWS_WITH(Stylizer(file, {}), HasSubstring("expected \"0 to 255\""));
}

TEST_CASE("A borrowed trainable detector matches its file, and requires evaluation mode") {
  const ScratchDirectory scratch;
  write_image(scratch / "a.png", make_gradient_image({64, 64}));
  FasterRcnn network({.architecture = "resnet18", .pyramid_width = 16, .head_width = 16, .proposal_count = 8});
  initialize_from_pretrained(network, {}, 0, Device::cpu);
  network.set_requires_grad();
  const Dataset data{.classes = {"dog"}, .category_ids = {18}};
  const ResizePolicy resize_policy{.size = 64, .max_size = 64};
  const TrainedDetector borrowed(network, data, resize_policy, {}, 0);
  const TrainedDetector loaded(make_detector_file(network, data, resize_policy), {}, 0);

  const std::vector<Detection> actual = borrowed.detect(scratch / "a.png"), expected = loaded.detect(scratch / "a.png");
  REQUIRE((!expected.empty() && actual.size() == expected.size()));
  CHECK(actual[0].score == Approx(expected[0].score));
  CHECK(borrowed.get_category_ids({}) == data.category_ids);
  CHECK(TrainedDetector(network, data, resize_policy, {}, 1).detect(scratch / "a.png").empty());
  network.train();
  CHECK_THROWS_WITH(borrowed.detect(scratch / "a.png"), HasSubstring("call eval()"));
}

}  // namespace impasto::test
