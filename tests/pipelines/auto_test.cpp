#include <ranges>

#include "pipelines/adapt_request.h"
#include "pipelines/common/migrations.h"
#include "pipelines/inference/classifier_outputs.h"
#include "pipelines/inference/embedders.h"
#include "pipelines/tagging/fit.h"
#include "tests/pipelines/replay.h"
#include "tests/support/art.h"
#include "tests/support/catch.h"
#include "tests/support/gpu.h"
#include "tests/support/interrupter.h"
#include "tests/support/recording_observer.h"
#include "tests/support/transformers.h"

namespace impasto::test {
namespace {

struct AutoFixture : StripesAndSketches {
  AutoFixture() {
    write_tiny_transformer(siglip, "siglip");
    request.recipe.set("backbone", siglip.string());
  }

  void select_student() {
    request.recipe = Recipe::parse("backbone = 'random:resnet18'\nsize = 32\nbatch_size = 8\nsteps = 2", "test");
    request.recipe.set("teacher", siglip.string());
    if (!request.photos.empty()) request.recipe.set("style_size", 16.0);
  }

  AdaptResult run(const std::string& name, Observer& observer) {
    request.run = {scratch / name, true, 0};
    return run_adapt(request, {}, observer);
  }
  ModelFile train(const std::string& name) { return ModelFile::read(run(name, recorder).training.model); }

  /// The artwork 0.png is corrected to `first_class`, and 1.png to none of the classes.
  std::string write_corrections(const std::string& first_class) {
    const fs::path file = scratch / "corrections.csv";
    write_file(file, fmt::format("file,class\n{0}/0.png,{1}\n{0}/1.png,(none of these)\n", art.string(), first_class));
    return file;
  }

  std::unique_ptr<Method> make_student(const Runtime& runtime) {
    recipe = request.recipe;
    std::unique_ptr<Method> method = make_method({data, recipe, request.run, runtime, recorder});
    method->compute_initial_state();
    method->begin_round(0);
    return method;
  }

  fs::path siglip = scratch / "siglip";
  RecordingObserver recorder;
  AdaptRequest request{.photos = {photos}, .art = art};
  AdaptData data{open_dataset(photos, {}, recorder), open_pictures(art)};
  Recipe recipe;
};

Tensor embed_samples(const ImageEmbedder& embedder, const std::vector<Sample>& samples) {
  std::vector<float> rows;
  Observer observer;
  embedder.embed_files(samples, [&](size_t, const std::vector<float>& row) { rows.append_range(row); }, observer);
  return Tensor::from_vector({static_cast<int>(samples.size()), embedder.width()}, rows);
}

}  // namespace

TEST_CASE_METHOD(AutoFixture, "auto learns from photos, with or without art and a text tower", "[auto]") {
  write_tiny_transformer(scratch / "dinov2", "dinov2");
  request.recipe.set("backbone", (scratch / GENERATE("siglip", "dinov2")).string());
  if (GENERATE(false, true)) request.art.clear();
  for (int index = 0; index < 12; ++index) {  // Colors, which random features separate.
    for (const int channel : {0, 2}) {
      Image image({32, 32}, 5 * index);
      for (size_t offset = channel; offset < image.rgb.size(); offset += 3) image.rgb[offset] = 250;
      write_image(scratch / fmt::format("colors/{}/{}.png", channel, index), image);
    }
  }
  request.photos = {request.validation = scratch / "colors"};
  const AdaptResult result = run("run", recorder);
  CHECK(result.training.method == "auto");
  CHECK(std::get<ClassificationMetrics>(result.evaluation.value().metrics).top1() == 1);
  CHECK_FALSE(TaggingHead::read(ModelFile::read(result.training.model)).is_multi_label());
  CHECK_THAT(read_file(scratch / "run/report.html"), HasSubstring(R"("type":"tagging")"));
}

TEST_CASE_METHOD(AutoFixture, "auto works from a class list alone, and skips unreadable art", "[auto]") {
  write_file(art / "broken.png", "<html>");
  write_file(scratch / "classes.txt", "horse <urn:horse>: pony\nboat\n");
  request.photos.clear();
  request.classes = {scratch / "classes.txt"};
  const ModelFile model = train("run");
  CHECK(read_model_classes(model) == ClassList{{"horse", {}, "urn:horse"}, {"boat"}});
  CHECK(TaggingHead::read(model).is_multi_label());
  CHECK_THAT(recorder.skips, HasSubstring("broken.png"));
  CHECK_THAT(read_file(scratch / "run/metrics.jsonl"), HasSubstring("art_tagged") && HasSubstring("share_of_boat"));

  fs::remove(scratch / "run/model.safetensors");  // As after a stop.
  CHECK(train("run").tensors().size() == model.tensors().size());
  write_file(scratch / "classes.txt", "horse <urn:horse>: stallion\nboat\n");
  CHECK_THROWS_WITH(train("run"), HasSubstring("the synonyms or identifiers in --classes have changed"));
}

TEST_CASE_METHOD(AutoFixture, "auto takes corrections beside photos or names, and other methods refuse", "[auto]") {
  request.photos.push_back(write_corrections("down"));
  CHECK(train("run").get_names("classes") == std::vector<std::string>{"across", "down"});
  write_corrections("across");
  CHECK_THROWS_WITH(train("run"), HasSubstring("got different labels"));

  request.photos = {write_corrections("boat")};
  request.classes = {"horse", "boat"};
  CHECK(train("names").get_names("classes") == request.classes);
  request.recipe.set("method", "style");
  CHECK_THROWS_WITH(train("style"), HasSubstring("None of these"));
}

TEST_CASE_METHOD(AutoFixture, "auto explains settings that it cannot use, and writes nothing", "[auto]") {
  std::string expected;
  SECTION("a misspelled class") { request.classes = {"across", "dwon"}, expected = "has no class 'dwon'"; }
  SECTION("a student's key") { request.recipe.set("epochs", 1.0), expected = "--method self-training"; }
  SECTION("names without a text tower") {
    write_tiny_transformer(scratch / "dinov2", "dinov2");
    request.recipe.set("backbone", (scratch / "dinov2").string());
    request.classes = {"across", "down", "boat"}, expected = "there are none of boat";
  }
  SECTION("names for another method") {
    request.recipe.set("method", "style");
    request.photos.clear(), request.classes = {"horse", "boat"}, expected = "only auto works from class names";
  }
  SECTION("a student without art") { select_student(), request.art.clear(), expected = "needs --art"; }
  CHECK_THROWS_WITH(train("run"), HasSubstring(expected));
  CHECK_FALSE(fs::exists(scratch / "run"));
}

TEST_CASE_METHOD(AutoFixture, "The default method yields only where another supports the job", "[auto]") {
  const auto choose = [&](const std::string& text) {
    recipe = Recipe::parse(text, "test");
    validate_adapt_recipe(recipe, request.run);
    return choose_method({data, recipe, request.run, {}, recorder}).name;
  };
  for (const char* text :
       {"", "epochs = 1\nsize = 160", "backbone = 'resnet50'", "method = 'auto'\nbackbone = 'random:vgg16'"})
    CHECK(choose(text) == "auto");
  for (const char* text : {"least_clarity = 0", "method = 'auto'\nlessons = 5", "backbone = 'random:resnet18'"})
    CHECK(choose(text) == "self-training");
  CHECK(choose("domain_weight = 0.2") == "style");
  data.art.reset();
  CHECK(choose("") == "auto");
  CHECK(choose("stylizer = 'nets'") == "style");

  request.run = {scratch / "stored", true};
  write_file(request.run.path / kConfigFileName, "lessons = 5\nmethod = \"auto\"\n");
  for (const char* text : {"", "method = 'auto'"}) CHECK(choose(text) == "self-training");
  write_file(request.run.path / kConfigFileName, "backbone = \"random:resnet18\"\nmethod = \"auto\"\n");
  CHECK(choose("backbone = 'random:resnet18'") == "auto");

  CHECK(find_cell_directory(scratch / "self-training-seed0") == scratch / "self-training-seed0");
  fs::create_directory(scratch / "auto-seed0");
  CHECK(find_cell_directory(scratch / "self-training-seed0") == scratch / "auto-seed0");
}

TEST_CASE_METHOD(AutoFixture, "A student's targets are the teacher's outputs for the same images", "[auto]") {
  data.photos = {.labels = Dataset::Labels::classes, .classes = {"horse", "boat"}};
  request.photos.clear();
  select_student();
  const TensorMap batch = make_student({})->make_batch(0);

  const ImageEmbedder images(siglip, {}, recorder);
  const TextEmbedder texts(siglip, {}, recorder);
  const TaggingData tagging{
      .class_names = {{"horse"}, {"boat"}},
      .text_encoder = TextEncoder{[&](auto prompts) { return texts.embed(prompts); }, texts.logit_scale()},
      .art = embed_samples(images, data.art->samples)};
  const TaggingHead head = fit_tagging_head(tagging, read_tagging_config(recipe), recorder).head;
  const TaggingHead::Output output = head(images.embed(batch.at("real.pixels")));
  const std::vector<float> logits = output.logits.to_floats(), confidences = output.confidences.to_floats();
  const std::vector<float> targets = batch.at("targets").to_floats();
  REQUIRE(targets.size() == 8 * 4);
  for (int row = 0; row < 8; ++row) {
    CHECK(targets[4 * row] == Approx(1 / (1 + std::exp(logits[2 * row + 1] - logits[2 * row]))).margin(0.01));
    CHECK(targets[4 * row + 3] == Approx(confidences[2 * row + 1]).margin(0.01));
  }
}

TEST_CASE_METHOD(AutoFixture, "A student's batches mix art, photos and stylized photos as set", "[auto]") {
  for (const char* name : {"across", "down"}) write_image(scratch / "copies" / name / "gray.png", Image({32, 32}, 77));
  data.stylized = open_dataset(scratch / "copies", {}, recorder);
  request.photos.clear();
  select_student();
  request.recipe.override_with(Recipe::parse("art_share = 0.3125\nstylized_share = 0.35", "test"));
  const std::unique_ptr<Method> student = make_student({});
  int one_hot_count = 0;
  for (int step = 0; step < 12; ++step) {
    const TensorMap batch = student->make_batch(step);
    CHECK(batch.at("stylized.pixels").size(0) == 2);
    for (const auto& row : batch.at("targets").to_floats() | std::views::chunk(3))
      one_hot_count += row[0] * row[1] == 0 && row[2] == 1 ? 1 : 0;
  }
  CHECK(one_hot_count == Approx(12 * 8 * (1 - 0.3125)).margin(1));
}

TEST_CASE_METHOD(AutoFixture, "A student abstains like its teacher, and resumes bitwise identically", "[auto]") {
  const bool has_photos = GENERATE(true, false);
  if (has_photos) {
    request.photos.push_back(write_corrections("down"));
  } else {
    request.photos.clear(), request.classes = {"horse", "boat"};
  }
  select_student();
  request.run = {scratch / "unbroken"};
  const TrainingSummary summary = run_adapt(request, {}, recorder).training;
  CHECK(summary.diagnostics.at(0).first == "agreement_with_teacher");
  CHECK(read_classifier_outputs(ModelFile::read(summary.model)) ==
        (has_photos ? ClassifierOutputs::single_label : ClassifierOutputs::multi_label));

  Interrupter interrupter(1);
  CHECK_THROWS_WITH(run("stopped", interrupter), "interrupted");
  RecordingObserver resumed;
  request.run.checkpoint_seconds = 45;
  CHECK((read_file(run_adapt(request, {}, resumed).training.model) == read_file(summary.model)));
  CHECK_THAT(resumed.notes, !HasSubstring("embedding"));
}

TEST_CASE_METHOD(AutoFixture, "A student's replayed steps equal eager ones", "[auto]") {
  select_student();
  request.recipe.set("steps", 20.0);
  check_replay([&](const Runtime& runtime) { return make_student(runtime); }, Runtime::choose("cpu"));
}

TEST_CASE_METHOD(AutoFixture, "A student's CUDA graph equals eager training", "[.gpu]") {
  select_student();
  request.recipe.set("steps", 20.0);
  check_replay([&](const Runtime& runtime) { return make_student(runtime); }, {get_gpu_or_skip(), DType::bf16});
}

}  // namespace impasto::test
