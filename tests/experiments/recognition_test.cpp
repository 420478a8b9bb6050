#include "experiments/recognition/recognition.h"

#include "experiments/recognition/datasets.h"
#include "tests/support/art.h"
#include "tests/support/catch.h"

namespace impasto::test {
namespace {

const std::vector<std::string> kAnimals{"bear",     "bird",    "cat",   "cow",   "dog",
                                        "elephant", "giraffe", "horse", "sheep", "zebra"};

void write_class_directories(const fs::path& directory, int class_count, int images_per_class) {
  for (int label = 0; label < class_count; ++label) {
    for (int index = 0; index < images_per_class; ++index) {
      write_image(directory / kAnimals[label] / fmt::format("pic {}.png", index),
                  StripesAndSketches::make_stripes(label % 2 == 0, index + 20 * label));
    }
  }
}

/// Writes two photos per animal, each with one box to crop and one below the minimum size.
void write_coco_dataset(const fs::path& coco) {
  std::string categories, images, boxes;
  for (int id = 0; id < 20; ++id) {
    const char* comma = id > 0 ? "," : "";
    write_image(coco / fmt::format("train2017/{}.jpg", id), make_gradient_image({64, 48}));
    if (id < 10) categories += fmt::format(R"({}{{"id":{},"name":"{}"}})", comma, id, kAnimals[id]);
    images += fmt::format(R"({}{{"id":{},"file_name":"{}.jpg","width":64,"height":48}})", comma, id, id);
    boxes += fmt::format(R"({0}{{"id":{1},"image_id":{1},"category_id":{2},"bbox":[8,4,50,40]}},)"
                         R"({{"id":{3},"image_id":{1},"category_id":{2},"bbox":[0,0,9,9]}})",
                         comma, id, id % 10, id + 20);
  }
  write_file(coco / "annotations/instances_train2017.json",
             fmt::format(R"({{"categories":[{}],"images":[{}],"annotations":[{}]}})", categories, images, boxes));
}

struct TinyExperiment {
  TinyExperiment(const std::string& dataset_name, const std::vector<std::string>& methods) {
    experiment.dataset_name = dataset_name;
    experiment.data = scratch / "data";
    experiment.output = scratch / "run";
    experiment.methods = methods;
    experiment.overrides = Recipe::parse(R"(
        backbone = 'random:resnet18'
        size = 32
        steps = 3
        batch_size = 4
        gfk.dimension = 2
        drcn = {generator_steps = 3, generator_width = 4, generator_batch_size = 2}
        pixelda = {generator_steps = 3, generator_width = 4, generator_batch_size = 2}
        [style-johnson]
        loss_network = 'random:vgg16'
        num_styles = 2
        selection_size = 16
        johnson_steps = 2
        johnson_width = 4
        johnson_crop = 16
        johnson_style_size = 16)",
                                         "test");
  }
  std::string run_to_markdown() { return reproduce(experiment, {}, observer).to_markdown(); }

  ScratchDirectory scratch;
  Recognition experiment;
  Observer observer;
};

}  // namespace

TEST_CASE("reproduce pacs runs every row, holds out the listed images, and keeps finished cells") {
  TinyExperiment pacs("pacs", {"table", "ablations"});
  for (const char* domain : {"photo", "sketch"}) write_class_directories(pacs.experiment.data / "kfold" / domain, 2, 7);
  write_file(pacs.experiment.data / "sketch_crossval_kfold.txt",
             "sketch/bear/pic 3.png 1\r\nsketch/bird/pic 0.png 2\r\n");
  pacs.experiment.domains = {"sketch"};
  const Domain sketches = open_domain(pacs.experiment, "sketch", pacs.observer);
  REQUIRE(sketches.test.samples.size() == 2);
  CHECK(sketches.test.samples[0].name == "bear/pic 3.png");
  CHECK(sketches.training.samples.size() == 12);

  const std::string table = pacs.run_to_markdown();
  CHECK(std::ranges::count(table, '\n') == 2 + 16);
  CHECK_THAT(table, HasSubstring("| style | (61.9) | (48.0) | ") && HasSubstring(".0 (68.9) | (59.6) |\n"));
  CHECK_THAT(read_file(pacs.experiment.output / "sketch/ten-random-seed0/config.toml"),
             HasSubstring("# art: 10 pictures"));

  const fs::path model = pacs.experiment.output / "sketch/dann-seed0/model.safetensors";
  const auto write_time = fs::last_write_time(model);
  pacs.experiment.methods = {"dann"};
  CHECK(pacs.run_to_markdown() == table);
  CHECK((fs::last_write_time(model) == write_time));

  write_file(pacs.experiment.data / "sketch_crossval_kfold.txt", "sketch/bear/lost.png 1\n");
  CHECK_THROWS_WITH(pacs.run_to_markdown(), HasSubstring("line 1: the dataset has no image sketch/bear/lost.png"));
}

TEST_CASE("A table rejects a second recipe, but accepts keys that only other methods have") {
  TinyExperiment pacs("pacs", {"photo-only"});
  for (const char* domain : {"photo", "sketch"}) write_class_directories(pacs.experiment.data / domain, 2, 7);
  pacs.experiment.domains = {"sketch"};
  const Recipe without_override = pacs.experiment.overrides;
  pacs.experiment.overrides.set("rotation", 5.0);
  pacs.run_to_markdown();
  if (GENERATE(false, true)) fs::remove(pacs.experiment.output / "photo/photo-only-seed0/.arguments");  // As format 1.

  pacs.experiment.methods = {"dann"};
  pacs.experiment.overrides = without_override;
  CHECK_THROWS_WITH(pacs.run_to_markdown(), HasSubstring(R"(rotation: was "5", now not set)"));
  CHECK_FALSE(fs::exists(pacs.experiment.output / "sketch"));
  pacs.experiment.overrides.override_with(Recipe::parse("rotation = 5\ndomain_weight = 0.2", "test"));
  CHECK_THAT(pacs.run_to_markdown(), HasSubstring("| photo-only |") && HasSubstring("| dann |"));
}

TEST_CASE("reproduce pacs runs self-training on request, and trains it on no test image") {
  TinyExperiment pacs("pacs", {"self-training"});
  write_class_directories(pacs.experiment.data / "photo", 2, 3);
  write_class_directories(pacs.experiment.data / "sketch", 2, 23);
  pacs.experiment.domains = {"sketch"};
  pacs.experiment.preset = GENERATE("cpu", "paper");
  pacs.experiment.overrides.override_with(Recipe::parse("self-training = {lessons = 1, style_size = 16}", "test"));
  CHECK_THAT(pacs.run_to_markdown(), HasSubstring("| self-training |") && !HasSubstring("| style |"));
  const fs::path run = pacs.experiment.output / "sketch/self-training-seed0";
  CHECK_THAT(read_file(run / "config.toml"), HasSubstring("# art: 40 pictures"));
  CHECK_THAT(read_file(run / "metrics.jsonl"), HasSubstring("art_labelled"));
}

TEST_CASE("reproduce caspa crops its photos from COCO, and accepts paintings with missing classes") {
  TinyExperiment caspa("caspa", {"style"});
  write_coco_dataset(caspa.experiment.data / "coco");
  write_class_directories(caspa.experiment.data / "painting", 8, 2);
  for (const char* domain : {"cartoon", "sketch"}) write_class_directories(caspa.experiment.data / domain, 10, 2);
  CHECK_THAT(caspa.run_to_markdown(), HasSubstring("| | painting | cartoon | sketch | mean |") && !HasSubstring("| ("));
  const Dataset crops = open_pictures(caspa.experiment.output / "coco-crops");
  CHECK(crops.samples.size() == 20);
  CHECK(read_image_size(crops.samples.front().file) == Size{50, 40});
}

TEST_CASE("reproduce sketchy reports the standard deviation over seeds") {
  TinyExperiment sketchy("sketchy", {"photo-only"});
  for (const char* domain : {"photo", "sketch"})
    write_class_directories(sketchy.experiment.data / "256x256" / domain / "tx_000000000000", 2, 3);
  sketchy.experiment.seed_count = 2;
  CHECK_THAT(sketchy.run_to_markdown(), HasSubstring(" ± ") && HasSubstring("(9.3) |"));
  CHECK_THAT(read_file(sketchy.experiment.output / "results.csv"), HasSubstring("\nphoto-only,2,"));
}

TEST_CASE("reproduce pacs rejects an invalid value in a method's table before it opens the data") {
  TinyExperiment pacs("pacs", {"rtn"});
  pacs.experiment.overrides.set("rtn.entropy_weight", -1.0);
  CHECK_THROWS_WITH(pacs.run_to_markdown(), HasSubstring("entropy_weight must be from 0"));
}

TEST_CASE("reproduce cmplaces runs under the paper's preset") {
  TinyExperiment places("cmplaces", {"rtn"});
  for (const char* domain : {"photo", "clipart", "sketch"})
    write_class_directories(places.experiment.data / domain, 2, 3);
  places.experiment.preset = "paper";
  places.experiment.overrides.set("decay_steps", 2.0);
  CHECK_THAT(places.run_to_markdown(), HasSubstring("(7.3) |") && !HasSubstring("| ("));
  places.experiment.methods = {"rnt"};
  CHECK_THROWS_WITH(places.run_to_markdown(), HasSubstring("not \"rnt\""));
  places.experiment.methods = {"rtn"};
  places.experiment.overrides.set("rnt.steps", 1.0);
  CHECK_THROWS_WITH(places.run_to_markdown(), HasSubstring("not [rnt]"));
}

}  // namespace impasto::test
