#include "base/text.h"
#include "data/augmentation/zoom.h"
#include "pipelines/adapt.h"
#include "pipelines/methods/self_training/target_subset.h"
#include "tests/support/art.h"
#include "tests/support/blocks.h"
#include "tests/support/catch.h"
#include "tests/support/interrupter.h"
#include "tests/support/johnson_nets.h"
#include "tests/support/recording_observer.h"

namespace impasto::test {
namespace {

struct SelfTrainingFixture : StripesAndSketches {
  TrainingSummary train(const std::string& run, Observer& observer, float checkpoint_seconds = 45) {
    Recipe recipe_copy = recipe;
    return adapt({data, recipe_copy, {scratch / run, true, checkpoint_seconds}, Runtime::choose("cpu"), observer});
  }

  /// The end of a round always writes a checkpoint. The second interruption leaves one in the middle of a round.
  void check_resume(const fs::path& uninterrupted, int64_t round_end_step) {
    Interrupter first(round_end_step), second(round_end_step + 1);
    CHECK_THROWS_WITH(train("stopped", first), "interrupted");
    CHECK_THROWS_WITH(train("stopped", second, 0), "interrupted");
    CHECK((read_file(train("stopped", recorder).model) == read_file(uninterrupted)));
  }

  /// Writes enough art for self-training, in two directory layouts.
  void write_more_art() {
    for (int index = 0; index < 40; ++index) {
      const Image image = make_stripes(index % 2 == 0, 100 + index);
      write_image(scratch / fmt::format("sorted/{}/{}.png", index % 2, index), image);
      write_image(scratch / fmt::format("flat/{}.png", index * 17 % 40), image);
    }
    data.art = open_pictures(scratch / "sorted");
  }

  RecordingObserver recorder;
  AdaptData data{open_dataset(photos, {}, recorder), open_pictures(art)};
  Recipe recipe = Recipe::parse(
      "method = 'self-training'\nbackbone = 'random:resnet18'\nsize = 32\nstyle_size = 16\nbatch_size = 8\nsteps = 12\n"
      "lessons = 2\nteacher_confidence = 0.1\nwarmup_steps = 0",
      "test");
};

Recipe make_recipe_without_method() {
  return Recipe::parse("backbone = 'random:resnet18'\nsize = 32\nbatch_size = 4\nsteps = 2", "test");
}

double get_diagnostic(const TrainingSummary& summary, const std::string& name) {
  const auto match = std::ranges::find(summary.diagnostics, name, &Metrics::value_type::first);
  return match != summary.diagnostics.end() ? match->second : NAN;
}

}  // namespace

TEST_CASE("self-training self-trains on the art regardless of its file names, and resumes bitwise identically") {
  SelfTrainingFixture fixture;
  fixture.write_more_art();
  fixture.recipe.set("steps",
                     36.0);  // With fewer steps, rounding decides whether a random network predicts both classes.
  const TrainingSummary summary = fixture.train("run", fixture.recorder);
  CHECK(get_diagnostic(summary, "art_labelled") > 0.5);
  CHECK(get_diagnostic(summary, "share_of_across") + get_diagnostic(summary, "share_of_down") == 1);
  CHECK_THAT(read_file(fixture.scratch / "run/metrics.jsonl"), HasSubstring(R"("agreement_of_views":)"));

  fixture.data.art = open_pictures(fixture.scratch / "flat");
  fixture.check_resume(summary.model, 21);
  fixture.recipe.set("art_share", 0.0);
  CHECK((read_file(fixture.train("without", fixture.recorder).model) != read_file(summary.model)));
}

TEST_CASE("Art that self-training marks as OOD before the first round never gets a pseudo-label, even after a resume") {
  SelfTrainingFixture fixture;
  fixture.write_more_art();
  for (int index = 0; index < 40; ++index) {
    write_image(fixture.scratch / fmt::format("sorted/drawings/{}.png", index),
                make_line_style({48, 40}, Random(index, RngStreamId("art"))));
  }
  fixture.data.art = open_pictures(fixture.scratch / "sorted");
  fixture.recipe.set("steps", 24.0);
  fixture.recipe.set("least_clarity", 0.5);
  const TrainingSummary summary = fixture.train("run", fixture.recorder);
  const double ood_fraction = get_diagnostic(summary, "art_unrelated");
  CHECK(ood_fraction >= 0.15);
  CHECK(get_diagnostic(summary, "art_labelled") > 0);
  CHECK(get_diagnostic(summary, "art_labelled") + ood_fraction < 1.001);
  const std::vector<Line> metrics = read_lines(fixture.scratch / "run/metrics.jsonl");
  const std::string expected_field = fmt::format(R"("art_unrelated":{:.4g},)", ood_fraction);
  CHECK(std::ranges::count_if(metrics, [&](const Line& line) { return line.text.contains(expected_field); }) >= 2);
  fixture.check_resume(summary.model, 14);
}

TEST_CASE("With few artworks, self-training only omits self-training, and reports that") {
  SelfTrainingFixture fixture;
  fixture.recipe.set("steps", 2.0);
  CHECK(fixture.train("few", fixture.recorder).diagnostics.empty());
  CHECK_THAT(fixture.recorder.notes, HasSubstring("method: self-training") && HasSubstring("fewer than 40 artworks"));
  fixture.write_more_art();
  make_method({fixture.data, fixture.recipe, {}, {}, fixture.recorder});
  CHECK(Recipe::read(fixture.scratch / "few/config.toml").values() ==
        Recipe::parse(fixture.recipe.to_resolved_toml(), "test").values());
}

TEST_CASE("With few artworks and domain_weight, self-training runs style") {
  SelfTrainingFixture fixture;
  fixture.recipe = make_recipe_without_method();
  fixture.recipe.set("domain_weight", 0.1);
  const std::string style = read_file(fixture.train("style", fixture.recorder).model);
  fixture.recipe.set("method", "self-training");
  CHECK((read_file(fixture.train("self-training", fixture.recorder).model) == style));
}

TEST_CASE("self-training resumes without deleted images, and keeps the pseudo-labels of the others") {
  SelfTrainingFixture fixture;
  fixture.write_more_art();
  fixture.recipe.override_with(Recipe::parse("least_clarity = 0\nleast_presence = 0", "test"));
  write_file(fixture.scratch / "sorted/corrupt.png", "<html>");
  fixture.data.art = open_pictures(fixture.scratch / "sorted");
  Interrupter interrupter(7);
  CHECK_THROWS_WITH(fixture.train("run", interrupter), "interrupted");
  for (const char* name : {"sorted/corrupt.png", "sorted/0/2.png", "photos/down/3.png"})
    fs::remove(fixture.scratch / name);
  fixture.data = {open_dataset(fixture.photos, {}, fixture.recorder), open_pictures(fixture.scratch / "sorted")};
  const TrainingSummary summary = fixture.train("run", fixture.recorder);
  CHECK_FALSE(summary.diagnostics.empty());  // 39 artworks would be too few for a new run.
  CHECK_THAT(fixture.recorder.skips, HasSubstring("sorted/0/2.png") && HasSubstring("down/3.png"));

  const std::vector<Sample> subset{{"a"}, {"b"}, {"c"}, {"d"}};
  const auto make_buffer = [&](bool resume, const std::vector<Sample>& readable) {
    const RunFolder run = RunFolder{fixture.scratch / "slots", resume}.with_stored_inputs();
    run.inputs->add_dataset("art", {}, fixture.recorder);
    const TargetSlots slots =
        assign_target_slots({fixture.data, fixture.recipe, run, {}, fixture.recorder}, subset, readable);
    run.inputs->write(run.path);
    return std::make_unique<TargetBuffer<float>>(slots, 2);
  };
  const auto before = make_buffer(false, {{"a"}, {"c"}, {"d"}}), after = make_buffer(true, {{"a"}, {"d"}});
  before->write_by_image({1, 2, 3, 4, 5, 6});
  after->load(before->state_dict(), Device::cpu);
  CHECK(after->read_by_image() == std::vector<float>{1, 2, 5, 6});
}

TEST_CASE("Without art, the default method is style if the styles come from elsewhere") {
  SelfTrainingFixture fixture;
  fixture.recipe = make_recipe_without_method();
  fixture.data.art.reset();
  SECTION("stylized photos") { fixture.data.stylized = fixture.data.photos; }
  SECTION("Johnson networks") {
    write_johnson_nets(fixture.scratch / "nets", 2);
    fixture.recipe.set("stylizer", (fixture.scratch / "nets").string());
  }
  make_method({fixture.data, fixture.recipe, {fixture.scratch / "run"}, {}, fixture.recorder});
  CHECK_THAT(fixture.recipe.to_resolved_toml(), HasSubstring(R"(method = "style")"));
}

TEST_CASE("A resumed run keeps its original method") {
  SelfTrainingFixture fixture;
  fixture.write_more_art();
  fixture.recipe = make_recipe_without_method();
  fixture.recipe.set("method", "style");
  const std::string uninterrupted = read_file(fixture.train("unbroken", fixture.recorder).model);
  Interrupter interrupter(1);
  CHECK_THROWS_WITH(fixture.train("stopped", interrupter, 0), "interrupted");

  fixture.recipe = make_recipe_without_method();
  CHECK((read_file(fixture.train("stopped", fixture.recorder).model) == uninterrupted));
}

TEST_CASE("self-training accepts pre-stylized photos") {
  SelfTrainingFixture fixture;
  fixture.write_more_art();
  fixture.recipe = make_recipe_without_method();
  write_image(fixture.scratch / "copies/down/gray.png", Image({32, 32}, 77));
  write_image(fixture.scratch / "copies/across/gray.png", Image({32, 32}, 77));
  fixture.data.stylized = open_dataset(fixture.scratch / "copies", {}, fixture.recorder);
  Recipe recipe = fixture.recipe;
  const TensorMap batch = make_method({fixture.data, recipe, {}, {}, fixture.recorder})->make_batch(0);
  CHECK((batch.at("stylized.pixels").to_vector<uint8_t>() == std::vector<uint8_t>(2 * 32 * 32 * 3, 77)));
  CHECK(get_diagnostic(fixture.train("run", fixture.recorder), "art_labelled") >= 0);

  fixture.recipe.set("method", "dann");
  CHECK_THROWS_WITH(fixture.train("other", fixture.recorder),
                    HasSubstring("does not support --stylized; methods that do: auto, self-training, style"));
}

TEST_CASE("self-training rejects, before training, more Johnson networks than its later batches have stylized photos") {
  SelfTrainingFixture fixture;
  fixture.write_more_art();
  write_johnson_nets(fixture.scratch / "nets", 3);
  fixture.recipe.set("stylizer", (fixture.scratch / "nets").string());
  CHECK_THROWS_WITH(fixture.train("run", fixture.recorder),
                    HasSubstring("3 Johnson nets need one stylized photo each, but a batch has 2"));
  CHECK_FALSE(fs::exists(fixture.scratch / "run"));
}

TEST_CASE("self-training trains a detector on the teacher's pseudo-boxes, and resumes bitwise identically") {
  SelfTrainingFixture fixture;
  fixture.data = {write_blocks_dataset(fixture.scratch / "blocks"), open_pictures(fixture.scratch / "blocks")};
  fixture.recipe = make_small_detector_recipe();
  fixture.recipe.override_with(Recipe::parse(
      "method = 'self-training'\nepochs = 50\nlearning_rate = 0.002\nalpha = 0\nteacher_confidence = 0.4", "test"));
  const TrainingSummary summary = fixture.train("run", fixture.recorder);
  CHECK(get_diagnostic(summary, "art_labelled") >= 0.25);
  fixture.check_resume(summary.model, 150);
}

TEST_CASE("Boxes stay aligned with their objects under zoom augmentation") {
  const int seed = GENERATE(range(0, 20));
  Image image({120, 80}, 255);
  paste(image, Image({30, 20}), 45, 30);
  std::vector<Annotation> boxes{{{90, 60, 150, 100}}};  // Annotated at twice the image size.
  const Image augmented =
      apply_zoom_augmentation(image, {240, 160}, boxes, {-0.7F, 1}, Random(seed, RngStreamId("test")));
  REQUIRE(boxes.size() == 1);
  const auto get_level = [&](float x, float y) {
    return int{augmented.pixel(static_cast<int>(x), static_cast<int>(y))[1]};
  };
  const Box box = boxes.front().box;
  // A zoom can move the box to the image border, leaving no pixel outside it.
  const auto get_level_or_white = [&](float x, float y) {
    return x >= 0 && y >= 0 && static_cast<int>(x) < augmented.width && static_cast<int>(y) < augmented.height
               ? get_level(x, y)
               : 255;
  };
  CHECK(get_level(box.left + 3, box.top + 3) + 50 < get_level_or_white(box.left - 3, box.top - 3));
  CHECK(get_level(box.right - 3, box.bottom - 3) + 50 < get_level_or_white(box.right + 3, box.bottom + 3));
}

}  // namespace impasto::test
