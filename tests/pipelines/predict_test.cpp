#include "pipelines/predict.h"

#include <algorithm>

#include "base/directory_walk.h"
#include "base/text.h"
#include "data/iiif/iiif_source.h"
#include "pipelines/common/output_directory.h"
#include "pipelines/inference/prediction_inputs.h"
#include "pipelines/reports/gallery.h"
#include "pipelines/trained_classifier.h"
#include "tests/support/art.h"
#include "tests/support/catch.h"
#include "tests/support/recording_observer.h"

namespace impasto::test {
namespace {

/// Returns an untrained ResNet-18 for 32 x 32 images.
ModelFile make_untrained_classifier(const std::vector<std::string>& classes) {
  Classifier network("resnet18", static_cast<int>(classes.size()));
  network.initialize(0, Device::cpu);
  return TrainedClassifier::to_model_file(network, classes, 32);
}

struct PredictFixture : StripesAndSketches {
  PredictFixture() {
    make_untrained_classifier({"across", "down"}).write(job.model);
    write_file(photos / "across" / "broken.png", "<html>");
    job.images = make_image_list();
  }

  /// Returns enough images to fill more than two journal batches.
  ImageList make_image_list() const {
    ImageList list;
    for (int repeat = 0; repeat < 3; ++repeat) list.add(photos);
    return list;
  }
  PredictSummary run_predict() { return predict(job, {}, recorder); }

  PredictJob job{.model = scratch / "model.safetensors", .output = scratch / "tags.csv"};
  fs::path state_directory = scratch / ".tags.csv.impasto";
  RecordingObserver recorder;
};

}  // namespace

TEST_CASE_METHOD(PredictFixture,
                 "predict resumes to the same output and skipped files wherever its journal is truncated") {
  CHECK(run_predict().image_count == 72);
  const std::string expected_output = read_file(job.output), journal = read_file(state_directory / "answers"),
                    expected_skips = recorder.skips;
  job.resume = true;
  Random random(0, RngStreamId("cuts"));
  for (int trial = 0; trial < 4; ++trial) {
    const std::string truncated =
        journal.substr(0, (journal.size() * trial + random.uniform_int(std::ssize(journal))) / 4);
    write_file(state_directory / "answers",
               truncated + std::string(trial % 2 * 9, '\0'));  // Zero padding simulates a power failure.
    fs::remove(job.output);
    recorder.skips.clear();
    CHECK(run_predict().resumed_count > std::ranges::count(truncated, '+') - 32);
    CHECK((read_file(job.output) == expected_output));
    CHECK(recorder.skips == expected_skips);
  }
  CHECK(run_predict().resumed_count == 72);
}

TEST_CASE_METHOD(PredictFixture,
                 "predict overwrites no result without --overwrite, and does not resume a different job") {
  run_predict();
  std::string expected;
  job.resume = true;
  SECTION("a second run") { job.resume = false, expected = "--overwrite"; }
  SECTION("a manually edited output") { write_file(job.output, "corrected"), expected = "has been changed"; }
  SECTION("an output without job state") { fs::remove_all(state_directory), expected = "--overwrite"; }
  SECTION("another job's gallery") { write_file(job.gallery = scratch / "a.html", ""), expected = "a.html exists"; }
  SECTION("another model") { make_untrained_classifier({"a", "b"}).write(job.model), expected = "now: model"; }
  SECTION("another confidence threshold") { job.min_confidence = 0.5, expected = "now: --min-confidence 0.5"; }
  SECTION("a modified image") {
    write_image(photos / "down/3.png", make_gradient_image()), expected = "down/3.png has changed";
  }
  SECTION("an additional image") { job.images.add(art / "2.png"), expected = "2.png was added"; }
  const std::string before = read_file(job.output);
  CHECK_THROWS_WITH(run_predict(), HasSubstring(expected));
  CHECK(read_file(job.output) == before);
}

TEST_CASE_METHOD(PredictFixture, "predict compares the contents of finished images, and resumes without deleted ones") {
  run_predict();
  const std::vector<Line> complete = read_lines(job.output);
  fs::remove(job.output);
  const std::string journal = read_file(state_directory / "answers");
  write_file(state_directory / "answers", journal.substr(0, journal.size() / 2));
  job.resume = true;

  const fs::path file = photos / "across/1.png";
  const auto write_time = fs::last_write_time(file);
  const std::string bytes = read_file(file);
  write_file(file, std::string(bytes.size(), 'x'));
  fs::last_write_time(file, write_time);
  CHECK_THROWS_WITH(run_predict(), HasSubstring("across/1.png has changed"));
  write_file(file, bytes);  // Only the modification time differs now.

  fs::remove(photos / "down/3.png");
  job.images = make_image_list();
  CHECK(run_predict().image_count == 69);
  CHECK_THAT(recorder.skips, HasSubstring("down/3.png"));
  const auto remove_confidence = [](const Line& line) { return line.text.substr(0, line.text.rfind(',')); };
  std::vector<std::string> expected, actual;
  for (const Line& line : complete) {
    if (!line.text.contains("down/3.png")) expected.push_back(remove_confidence(line));
  }
  for (const Line& line : read_lines(job.output)) actual.push_back(remove_confidence(line));
  CHECK(actual == expected);
}

TEST_CASE_METHOD(
    PredictFixture,
    "An interrupted predict restarts only with --overwrite, and not while another process holds its lock") {
  run_predict();
  fs::remove(job.output);
  fs::remove(state_directory / "finished");
  CHECK_THROWS_WITH(run_predict(), HasSubstring("was stopped"));
  job.overwrite = true;
  {
    const DirectoryLock other_lock(state_directory, state_directory);
    CHECK_THROWS_WITH(run_predict(), HasSubstring("another process is writing to " + job.output.string()));
  }
  CHECK(run_predict().resumed_count == 0);
}

TEST_CASE("A resumed job leaves out the IIIF images that were unavailable when it started") {
  const auto make_list = [](std::string_view names) {
    Dataset data;
    for (const char name : names) data.samples.push_back({.name = {name}, .iiif = std::make_shared<IiifSource>()});
    return ImageList(data);
  };
  const ScratchDirectory state;
  PredictionInputs::write_list(make_list("bcefg"), state.path());
  const ImageList images = make_list("abcdDfgh");
  Observer observer;
  const PredictionInputs inputs(images, state.path(), 0, "tags.csv", observer);
  std::string names;
  for (size_t index = 0; index < inputs.size(); ++index) names += inputs.is_deleted(index) ? "-" : inputs[index].name;
  CHECK(names == "bc-fg");
}

TEST_CASE("A large gallery stores its thumbnails in separate files, which are not listed as input images") {
  const ScratchDirectory scratch;
  write_image(scratch / "a.png", make_gradient_image({960, 480}));
  const auto write_gallery = [&](size_t checksum) {
    Gallery gallery({scratch / "g.html", scratch / ".work", Gallery::kMaxEmbeddedThumbnails + 1, checksum},
                    {.classes = {"dog"}});
    gallery.add(2000, {.file = scratch / "a.png"}, {.accepted = {{.score = 0.5F}}});
    gallery.commit();
  };
  write_gallery(1);
  write_gallery(2);
  CHECK(list_directory(scratch / "g_files") == std::vector<std::string>{"thumbnails-0000000000000002"});
  CHECK(read_image_size(scratch / "g_files/thumbnails-0000000000000002/2/0.thumb") == Size{320, 160});
  CHECK_THAT(Page::read_records(scratch / "g.html").at(1), HasSubstring(R"("2/0.thumb",960,480,[[0,0.5000]],)"));
  CHECK(open_pictures(scratch.path()).samples.size() == 1);

  fs::remove(scratch / "g_files/.gallery");
  CHECK_THROWS_WITH(write_gallery(3), HasSubstring("g_files is not empty"));
}

}  // namespace impasto::test
