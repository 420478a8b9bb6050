#include <set>

#include "base/text.h"
#include "pipelines/adapt.h"
#include "pipelines/common/migrations.h"
#include "pipelines/stylize.h"
#include "pipelines/train_stylizer.h"
#include "tests/support/art.h"
#include "tests/support/blocks.h"
#include "tests/support/catch.h"
#include "tests/support/interrupter.h"
#include "tests/support/recording_observer.h"

namespace impasto::test {

namespace {

/// Changes one bit, and keeps the file's size and modification time.
void flip_bit(const fs::path& file, size_t offset) {
  const auto write_time = fs::last_write_time(file);
  std::string bytes = read_file(file);
  bytes.at(offset) ^= 1;
  write_file(file, bytes);
  fs::last_write_time(file, write_time);
}

struct ResumeFixture : StripesAndSketches {
  TrainingSummary train(Observer& observer, const std::string& recipe_text = "") {
    Recipe recipe = Recipe::parse(recipe_text, "test");
    const AdaptData data{open_dataset(photos, {}, observer), open_pictures(art)};
    return adapt({data, recipe, {run, true, 0}, {}, observer});
  }
  void start_and_interrupt(const std::string& extra_keys = "") {
    Interrupter interrupter(1);
    CHECK_THROWS_WITH(train(interrupter, kRecipe + extra_keys), "interrupted");
  }

  static constexpr const char* kRecipe =
      "method = 'style'\nbackbone = 'random:resnet18'\nsize = 32\nstyle_size = 16\nbatch_size = 23\nepochs = 1\n";
  fs::path run = scratch / "run";
  RecordingObserver recorder;
};

}  // namespace

TEST_CASE_METHOD(ResumeFixture, "A resumed run names the image that was changed, added or relabeled") {
  start_and_interrupt();
  flip_bit(photos / "down/3.png", 100);
  CHECK_THROWS_WITH(train(recorder), HasSubstring("1 file changed: " + (photos / "down/3.png").string()));
  flip_bit(photos / "down/3.png", 100);
  flip_bit(art / "2.png", 100);
  CHECK_THROWS_WITH(train(recorder), HasSubstring("1 file changed: " + (art / "2.png").string()));
  flip_bit(art / "2.png", 100);
  fs::copy(art / "2.png", art / "new.png");
  CHECK_THROWS_WITH(train(recorder), HasSubstring("joined the dataset: " + (art / "new.png").string()));
  fs::remove(art / "new.png");

  AdaptData data{open_dataset(photos, {}, recorder), open_pictures(art)};
  data.photos.samples[0].label = 1;
  Recipe recipe;
  CHECK_THROWS_WITH(adapt({data, recipe, {run, true}, {}, recorder}),
                    HasSubstring("different labels: " + data.photos.samples[0].file.string()));

  fs::rename(photos, scratch / "moved");
  photos = scratch / "moved";
  CHECK(train(recorder).method == "style");
  CHECK(recorder.skips.empty());
}

TEST_CASE_METHOD(ResumeFixture,
                 "A run resumes without deleted images on its original schedule, unless most are missing") {
  start_and_interrupt();
  const std::string config = read_file(run / kConfigFileName);
  fs::remove(photos / "down/3.png");  // 23 photos would take one step.
  fs::remove(art / "0.png");
  CHECK(train(recorder).steps == 2);
  CHECK_THAT(recorder.skips, HasSubstring("down/3.png") && HasSubstring("art/0.png"));
  CHECK(read_file(run / kConfigFileName) == config);
  for (const char* name : {"1.png", "2.png"}) fs::remove(art / name);
  CHECK_THROWS_WITH(train(recorder), HasSubstring("3 of its 4 images of the art are missing"));
}

TEST_CASE_METHOD(ResumeFixture, "A run without an input manifest resumes under the defaults that it started with") {
  const std::string previous_defaults = "head_rate_factor = 10\nhue_jitter = 0.4\n";
  const std::string uninterrupted = read_file(train(recorder, kRecipe + previous_defaults).model);
  fs::remove_all(run);
  start_and_interrupt(previous_defaults);
  fs::remove(run / ".inputs");
  fs::rename(art / "0.png", scratch / "0.png");
  CHECK_THROWS_WITH(train(recorder, kRecipe), HasSubstring("now: # art: 3 pictures"));
  fs::rename(scratch / "0.png", art / "0.png");
  CHECK((read_file(train(recorder, kRecipe).model) == uninterrupted));
  CHECK(fs::exists(run / ".inputs"));
}

TEST_CASE("A stored configuration gains the keys that its release did not record") {
  const std::string stored = "johnson_steps = 500\nmethod = \"style-johnson\"\n";
  CHECK(migrate_settings(stored) == stored + "johnson_style_weight = 100000\n");
  for (const std::string& current : {"johnson_style_weight = 5\n" + stored, std::string("method = \"style\"\n")})
    CHECK(migrate_settings(current) == current);
}

TEST_CASE_METHOD(ResumeFixture, "A detector and a stylizer resume without a deleted image") {
  Interrupter interrupter(1);
  SECTION("a detector") {
    AdaptData data{write_blocks_dataset(scratch / "blocks"), open_pictures(art)};
    Recipe recipe = make_small_detector_recipe(), empty_recipe;
    recipe.override_with(
        Recipe::parse("method = 'self-training'\nepochs = 2\nbatch_size = 1\nstyle_size = 16", "test"));
    CHECK_THROWS_WITH(adapt({data, recipe, {run, true, 0}, {}, interrupter}), "interrupted");
    const int64_t step_count = 2 * std::ssize(data.photos.samples);
    fs::remove(art / "1.png");
    fs::remove(data.photos.samples.back().file);
    data.photos.samples.pop_back();
    data.art = open_pictures(art);
    CHECK(adapt({data, empty_recipe, {run, true}, {}, recorder}).steps == step_count);
  }
  SECTION("a stylizer") {
    const auto train_adain = [&](Recipe recipe, Observer& observer) {
      return train_stylizer("adain", {open_pictures(photos), open_pictures(art), recipe, {}, observer}, run, true);
    };
    const Recipe recipe = Recipe::parse(
        "loss_network = 'random:vgg16'\nsteps = 2\nbatch_size = 1\ncrop = 16\nphoto_size = 16\nstyle_size = 16",
        "test");
    CHECK_THROWS_WITH(train_adain(recipe, interrupter), "interrupted");
    flip_bit(art / "1.png", 100);
    CHECK_THROWS_WITH(train_adain({}, recorder), HasSubstring("changed: " + (art / "1.png").string()));
    fs::remove(art / "1.png");
    CHECK(train_adain({}, recorder).steps == 2);
  }
  CHECK_THAT(recorder.skips, HasSubstring("art/1.png"));
}

TEST_CASE_METHOD(ResumeFixture, "stylize resumes after deletions with the same style for each other photo") {
  const auto run_stylize = [&] {
    stylize({.photos = open_pictures(photos),
             .styles = open_pictures(art),
             .output = run,
             .style_size = 16,
             .resume = true},
            {}, recorder);
    std::set<std::string> names;
    for (const Sample& sample : open_pictures(run).samples) names.insert(sample.name);
    return names;
  };
  const std::set<std::string> expected = run_stylize();
  flip_bit(art / "1.png", 100);
  CHECK_THROWS_WITH(run_stylize(), HasSubstring("changed: " + (art / "1.png").string()));
  for (const std::string& name : expected) {
    if (name.starts_with("down/") && !name.ends_with("-1.png")) fs::remove(run / name);
  }
  fs::remove(art / "1.png");
  fs::remove(photos / "across/0.png");
  CHECK(run_stylize() == expected);
  CHECK(read_lines(run / kManifestName).size() == 23);
}

TEST_CASE("An input manifest restores the original order after any deletions and any reordering") {
  const ScratchDirectory scratch;
  Observer observer;
  Random random(GENERATE(range(0, 10)), RngStreamId("manifest"));
  Dataset original{Dataset::Labels::classes, {"a \"b\"", "c\nd"}};
  for (int index = 0; index < 12; ++index) {
    const std::string name = fmt::format("{} \"\\\n\xFF.png", index);
    write_file(scratch / name, name);
    original.samples.push_back({.file = scratch / name, .name = name, .label = random.uniform_int(2)});
  }
  InputManifest started;
  started.add_dataset("photos", original, observer);
  started.write(scratch / "run");

  Dataset current{original.labels, original.classes};
  const int deleted_count = random.uniform_int(7);
  for (int remaining = deleted_count; const int index : random.permutation(12)) {
    if (remaining-- > 0) {
      fs::remove(original.samples[index].file);
    } else {
      current.samples.push_back(original.samples[index]);
    }
  }
  InputManifest resumed(scratch / "run", true);
  const auto get_identity = [](const Sample& sample) { return std::pair(sample.file, sample.label); };
  CHECK(std::ranges::equal(resumed.add_dataset("photos", current, observer).samples, original.samples, {}, get_identity,
                           get_identity));
  CHECK(resumed.has_deleted_files() == (deleted_count > 0));

  const std::string text = read_file(scratch / "run/.inputs");
  write_file(scratch / "run/.inputs", text.substr(0, random.uniform_int(static_cast<int>(text.size()) - 1)));
  CHECK_THROWS_WITH(InputManifest(scratch / "run", true), HasSubstring("is corrupt"));
}

}  // namespace impasto::test
