#include <algorithm>
#include <set>

#include "base/directory_walk.h"
#include "base/text.h"
#include "kernels/detection/targets/labels.h"
#include "models/detection/load_pretrained.h"
#include "models/registry.h"
#include "pipelines/adapt.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/evaluation/detector_evaluation.h"
#include "pipelines/inference/annotated_images.h"
#include "pipelines/methods/detection/detector_method.h"
#include "pipelines/predict.h"
#include "tests/pipelines/replay.h"
#include "tests/support/art.h"
#include "tests/support/blocks.h"
#include "tests/support/catch.h"
#include "tests/support/gpu.h"
#include "tests/support/recording_observer.h"

namespace impasto::test {
namespace {

struct DetectorFixture : StripesAndSketches {
  TrainingSummary train(const Runtime& runtime = Runtime::choose("cpu")) {
    return adapt({data, recipe, run, runtime, recorder});
  }

  void check_replays(const Runtime& runtime) {
    recipe.set("trained_stages", 3.0);
    // An epoch of four steps has each of the two padded input sizes twice.
    check_replay(
        [this](const Runtime& method_runtime) { return make_method({data, recipe, run, method_runtime, recorder}); },
        runtime, 4);
  }

  /// Trains with `runtime`, then evaluates with both `runtime` and the CPU.
  void check_learning(const Runtime& runtime) {
    recipe.set("epochs", 50.0);
    recipe.set("optimizer", "adam");
    recipe.set("learning_rate", 0.002);
    const ModelFile model = ModelFile::read(train(runtime).model);
    for (const Runtime& evaluation_runtime : {runtime, Runtime()}) {
      const TrainedDetector detector(model, evaluation_runtime);
      CHECK(compute_coco_metrics(data.photos, run_detector(detector, data.photos, recorder)).ap50 > 0.9);
      CHECK(detector.get_category_ids({}) == data.photos.category_ids);
    }
  }

  /// Records skipped files. Progress is reported from several threads, so it is ignored.
  struct : RecordingObserver {
    void progress(std::string_view /*task*/, int64_t /*done*/, int64_t /*total*/,
                  std::string_view /*detail*/) override {}
  } recorder;
  AdaptData data{write_blocks_dataset(scratch / "blocks"), open_pictures(art)};
  Recipe recipe = make_small_detector_recipe();
  RunFolder run{scratch / "run"};
};

}  // namespace

TEST_CASE("A detector's replayed training equals its eager training") {
  DetectorFixture().check_replays(Runtime::choose("cpu"));
}

TEST_CASE("A detector's CUDA graph equals its eager training", "[.gpu]") {
  for (const DType precision : {DType::bf16, DType::f32})
    DetectorFixture().check_replays({get_gpu_or_skip(), precision});
}

TEST_CASE("A detector learns, and predicts boxes in the original image coordinates") {
  DetectorFixture().check_learning(Runtime::choose("cpu"));
}

TEST_CASE("A detector trained on a GPU works on the CPU too", "[.gpu]") {
  DetectorFixture().check_learning({get_gpu_or_skip(), DType::bf16});
}

TEST_CASE("A detector predicts the same boxes in batches of one padded size as for single images") {
  DetectorFixture fixture;
  fixture.recipe.set("epochs", 1.0);
  fixture.recipe.set("learning_rate", 0.0);
  TrainedDetector detector(ModelFile::read(fixture.train().model), Runtime(), 0);
  std::vector<Sample> samples;
  for (const int index : {0, 4, 1, 5, 6, 2, 3}) samples.push_back(fixture.data.photos.samples[index]);
  samples[3].file = fixture.scratch / "missing.png";

  detector.batch_size = 3;  // The wide images form batches of 3 and 1, and the tall images a partial batch.
  std::vector<size_t> order;
  const auto compare = [&](size_t index, const std::vector<Detection>& batched) {
    order.push_back(index);
    const std::vector<Detection> unbatched = detector.detect(samples[index].file);
    REQUIRE(!unbatched.empty());
    REQUIRE(batched.size() == unbatched.size());
    CHECK(std::abs(batched[0].score - unbatched[0].score) < 1e-4);
    CHECK(std::abs(batched[0].box.right - unbatched[0].box.right) < 1e-2);
  };
  detector.predict(samples, compare, fixture.recorder);
  CHECK(order == std::vector<size_t>{0, 1, 2, 4, 5, 6});
  CHECK_THAT(fixture.recorder.skips, HasSubstring("missing.png"));
}

TEST_CASE("A detector's boxes round-trip through predict's journal exactly") {
  DetectorFixture fixture;
  fixture.recipe.set("epochs", 1.0);
  fixture.recipe.set("learning_rate", 0.0);
  const Dataset& data = fixture.data.photos;
  PredictJob predict_job{
      fixture.train().model, ImageList(data), fixture.scratch / "a.json", {}, fixture.scratch / "drawn"};
  predict(predict_job, {}, fixture.recorder);
  const BoxResults written = read_coco_results(predict_job.output, data, fixture.recorder);
  const BoxResults direct =
      run_detector(TrainedDetector(ModelFile::read(predict_job.model), {}), data, fixture.recorder);
  const auto are_equal = [](const BoxResult& a, const BoxResult& b) {
    return a.rect == b.rect && a.label == b.label && a.score == b.score;
  };
  REQUIRE(!direct[0].empty());
  for (int photo = 0; photo < kPhotoCount; ++photo) CHECK(std::ranges::equal(written[photo], direct[photo], are_equal));

  CHECK(list_directory(predict_job.draw_directory).size() == kPhotoCount);
  predict_job.output = fixture.scratch / "b.json";
  CHECK_THROWS_WITH(predict(predict_job, {}, fixture.recorder), HasSubstring("drawn exists"));
}

TEST_CASE("The style method trains a detector on images that it stylizes once, offline") {
  DetectorFixture fixture;
  fixture.recipe.set("method", "style");
  fixture.recipe.set("epochs", 1.0);
  Recipe pre_stylized_recipe = fixture.recipe;
  fixture.recipe.set("content_size", 32.0);
  fixture.recipe.set("style_size", 32.0);
  const std::string expected_model = read_file(fixture.train().model);

  fixture.data.stylized = open_dataset(fixture.run.path / "stylized/annotations.json", {}, fixture.recorder);
  CHECK(fixture.data.stylized->samples.size() == kPhotoCount);
  CHECK((read_file(adapt({fixture.data,
                          pre_stylized_recipe,
                          {fixture.scratch / "second"},
                          Runtime::choose("cpu"),
                          fixture.recorder})
                       .model) == expected_model));
}

TEST_CASE("Training stops early when validation AP does not improve, and a resume does not continue it") {
  DetectorFixture fixture;
  fixture.data.validation = fixture.data.photos;
  fixture.data.validation->samples[0].file = fixture.scratch / "missing.png";
  fixture.recipe.set("learning_rate", 0.0);
  fixture.recipe.set("patience", 2.0);
  const TrainingSummary summary = fixture.train();
  CHECK(std::ranges::count(fixture.recorder.skips, '\n') == 1);
  CHECK(summary.steps == 3 * kPhotoCount / 2);
  const auto has_validation_ap = [](const Line& line) { return line.text.contains("val_ap"); };
  CHECK(std::ranges::count_if(read_lines(fixture.run.path / "metrics.jsonl"), has_validation_ap) == 3);

  fs::remove(summary.model);
  fixture.run.resume = true;
  CHECK(fixture.train().steps == summary.steps);
}

TEST_CASE("Boxes stay aligned with their images in a batch, and crowd and difficult boxes are ignored") {
  DetectorFixture fixture;
  for (Sample& sample : fixture.data.photos.samples) {
    sample.annotations.push_back({.box = {0, 0, 9, 9}, .crowd = sample.id % 2 == 0, .difficult = sample.id % 2 == 1});
  }
  const DetectionSampler sampler("blocks", fixture.data.photos.samples, {{64, 106}, 1, kPhotoCount, 0.5F, 0, 0},
                                 kImageNetPreprocessing, fixture.recorder);
  std::set<bool> flip_states;
  for (int step = 0; step < 2 * kPhotoCount; ++step) {
    const TensorMap batch = sampler.make_batch(step);
    const std::vector<float> boxes = batch.at("boxes").to_floats();
    const std::vector<int32_t> labels = batch.at("labels").to_vector<int32_t>();
    const Image padded_image = get_batch_image(batch.at("pixels"), 0);
    const int channel = labels[0] == 1 ? 0 : 2;
    CHECK(padded_image.pixel(static_cast<int>(boxes[0]) + 2, static_cast<int>(boxes[1]) + 2)[channel] == 255);
    CHECK(padded_image.pixel(static_cast<int>(boxes[2]) - 2, static_cast<int>(boxes[3]) - 2)[channel] == 255);
    CHECK(labels[1] == kernels::kIgnored);
    flip_states.insert(boxes[4] > 0);
  }
  CHECK(flip_states.size() == 2);

  for (Sample& sample : fixture.data.photos.samples) sample.annotations.erase(sample.annotations.begin());
  CHECK_THROWS_WITH(fixture.train(), HasSubstring("no image has a box"));
}

TEST_CASE("Images of any aspect ratio fit one of seven padded input sizes") {
  const ResizePolicy policy;
  CHECK(policy.get_resized_size({640, 480}) == Size{1066, 800});
  CHECK(policy.get_resized_size({20000, 4}) == Size{1333, 1});
  CHECK(ResizePolicy{800, 800, 512}.get_resized_size({640, 480}) == Size{800, 800});
  std::set<std::pair<int, int>> padded_sizes;
  for (int width = 1; width < 1000; ++width) {
    const Size resized = policy.get_resized_size({width, 100}), padded = policy.get_padded_size(resized);
    REQUIRE((resized.width <= padded.width && resized.height <= padded.height));
    padded_sizes.emplace(padded.width, padded.height);
  }
  CHECK(padded_sizes.size() == 7);
}

TEST_CASE("Classes of boxes are matched by name") {
  const DetectorFixture fixture;
  RecordingObserver class_recorder;
  const Dataset matched = remap_box_labels(fixture.data.photos, {"blue", "green"}, class_recorder);
  CHECK_THAT(class_recorder.notes, HasSubstring("no class named red"));
  CHECK(matched.samples[0].ground_truth.empty());
  CHECK(matched.samples[1].ground_truth.at(0).label == 0);
  CHECK(matched.category_ids[0] == 17);
  CHECK_THROWS_WITH(remap_box_labels(fixture.data.photos, {"green"}, class_recorder),
                    HasSubstring("no class named red"));
}

TEST_CASE("Pretrained detector weights for other classes load into all layers except the box predictor") {
  FasterRcnn first({.architecture = "resnet18", .class_count = 5, .pyramid_width = 8, .head_width = 16});
  initialize_from_pretrained(first, {}, 1, Device::cpu);
  TensorMap source_state = first.state_dict();
  DetectorOptions options = infer_detector_options(source_state);
  options.architecture = infer_architecture(source_state);
  FasterRcnn second(options);
  initialize_from_pretrained(second, source_state, 2, Device::cpu);

  TensorMap target_state = second.state_dict();
  CHECK(target_state.at("roi_heads.box_predictor.cls_score.weight").shape() == Shape{2, 16});
  for (TensorMap* state : {&source_state, &target_state}) {
    std::erase_if(*state, [](const auto& item) { return item.first.starts_with("roi_heads.box_predictor"); });
  }
  CHECK(are_bitwise_equal(source_state, target_state));
}

TEST_CASE("Each annotated image gets a unique file inside the output directory and never overwrites an input") {
  const DetectorFixture fixture;
  const fs::path directory = fixture.scratch / "drawn", photo = fixture.data.photos.samples[0].file;
  write_image(directory / "a-boxes.jpg", Image({5, 5}));
  const std::vector<Sample> inputs{{photo, "a.png"}, {photo, "../a.jpg"}, {directory / "a-boxes.jpg", "a-boxes.jpg"}};
  AnnotatedImageWriter writer(directory, ImageList({.samples = inputs}), {"red"});
  writer.add(inputs[0], {{{10, 10, 90, 90}, 0, 0.9F}});
  writer.add(inputs[1], {});
  CHECK(read_image_size(directory / "a-boxes.jpg") == Size{5, 5});
  CHECK((read_file(directory / "a-boxes-2.jpg") != encode_jpeg(read_image(photo))));
  CHECK((read_file(directory / "a-boxes-3.jpg") == encode_jpeg(read_image(photo))));
}

}  // namespace impasto::test
