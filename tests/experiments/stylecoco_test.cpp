#include "experiments/stylecoco/stylecoco.h"

#include "tests/support/art.h"
#include "tests/support/catch.h"

namespace impasto::test {
namespace {

/// Writes six photos in COCO's published layout, five of which contain a person. People-Art's test list has one image
/// with a person and one without. Its trainval list has three other images and, erroneously, one test image.
void write_datasets(const fs::path& data) {
  std::string images, boxes;
  for (int id = 1; id <= 6; ++id) {
    for (const char* directory : {"coco/train2017", "coco/val2017"})
      write_image(data / directory / fmt::format("{}.jpg", id), make_gradient_image({64, 48}));
    images += fmt::format(R"({}{{"id":{},"file_name":"{}.jpg","width":64,"height":48}})", id > 1 ? "," : "", id, id);
    boxes += fmt::format(R"({}{{"id":{},"image_id":{},"category_id":{},"bbox":[8,8,30,30]}})", id > 1 ? "," : "", id,
                         id, id < 6 ? 1 : 2);
  }
  const std::string json = R"({"categories":[{"id":1,"name":"person"},{"id":2,"name":"cat"}],"images":[)" + images +
                           R"(],"annotations":[)" + boxes + "]}";
  for (const char* split : {"train", "val"})
    write_file(data / fmt::format("coco/annotations/instances_{}2017.json", split), json);
  for (const char* name : {"Cubism/a.jpg", "Cubism/b.jpg", "Rococo/c.jpg", "Rococo/d.jpg", "Rococo/e.jpg"})
    write_image(data / "people-art/JPEGImages" / name, make_gradient_image({64, 48}));
  write_file(data / "people-art/Annotations/person_test.txt", "Cubism/a.jpg 1\nCubism/b.jpg -1\n");
  write_file(data / "people-art/Annotations/person_trainval.txt",
             "Cubism/b.jpg -1\nRococo/c.jpg -1\nRococo/d.jpg -1\nRococo/e.jpg -1\n");
  write_file(data / "people-art/Annotations/Cubism/a.jpg.xml",
             "<annotation><size><width>64</width><height>48</height></size><object><name>person</name><bndbox>"
             "<xmin>9</xmin><ymin>9</ymin><xmax>38</xmax><ymax>38</ymax></bndbox></object></annotation>");
  write_image(data / "styles/a.png", make_line_style({48, 48}, Random(0, RngStreamId("style"))));
}

Recipe make_tiny_detector_recipe() {
  return Recipe::parse(R"(
      backbone = 'random:resnet18'
      size = 32
      epochs = 1
      batch_size = 2
      trained_stages = 0
      pyramid_width = 16
      head_width = 16
      training_proposals = 16
      proposals = 16
      sampled_regions = 8
      learning_rate = 1e-4)",
                       "test");
}

}  // namespace

TEST_CASE("reproduce stylecoco runs each preset's cells once") {
  const ScratchDirectory scratch;
  write_datasets(scratch / "data");
  StyleCoco experiment{{scratch / "data", scratch / "run", GENERATE("cpu", "paper")}, {}, {2}};
  experiment.overrides = make_tiny_detector_recipe();
  Observer observer;
  const std::string table = reproduce(experiment, {}, observer).to_markdown();
  CHECK_THAT(table, HasSubstring("| style, 5 photos |") && HasSubstring("| style, 2 photos |") &&
                        HasSubstring("| photo-only, 5 photos |") && !HasSubstring("self-training"));
  CHECK_THAT(read_file(experiment.output / "size-curve.svg"), HasSubstring("<svg"));
  CHECK((read_file(experiment.output / "style-5-seed0/metrics.jsonl").contains("val_ap")) ==
        (experiment.preset == "paper"));

  const fs::path model = experiment.output / "style-2-seed0/model.safetensors";
  const auto write_time = fs::last_write_time(model);
  CHECK(reproduce(experiment, {}, observer).to_markdown() == table);
  CHECK((fs::last_write_time(model) == write_time));
}

TEST_CASE(
    "reproduce stylecoco runs self-training on request, trains on no test image, and keeps the rows of earlier runs") {
  const ScratchDirectory scratch;
  write_datasets(scratch / "data");
  fs::remove_all(scratch / "data/styles");
  StyleCoco experiment{{scratch / "data", scratch / "run", GENERATE("cpu", "paper"), make_tiny_detector_recipe()}};
  experiment.methods = {"self-training", "self-training"};
  Observer observer;
  CHECK_THAT(reproduce(experiment, {}, observer).to_markdown(),
             HasSubstring("| self-training, 5 photos |") && !HasSubstring("±"));
  const fs::path run = experiment.output / "self-training-5-seed0";
  CHECK_THAT(read_file(run / "config.toml"),
             HasSubstring("method = \"self-training\"") && HasSubstring("# art: 3 pictures") &&
                 HasSubstring(experiment.preset == "cpu" ? "content_size = 320" : "content_size = 0"));
  CHECK_THAT(read_file(run / "stylized/manifest.jsonl"), HasSubstring("Rococo") && !HasSubstring("Cubism"));

  experiment.methods = {"photo-only"};
  reproduce(experiment, {}, observer);
  CHECK_THAT(read_file(experiment.output / "results.md"),
             HasSubstring("| self-training, 5") && HasSubstring("| photo-only, 5"));

  experiment.methods = {"style"};
  experiment.overrides.set("epochs", 2.0);
  CHECK_THROWS_WITH(reproduce(experiment, {}, observer), HasSubstring(R"(epochs: was "1", now "2")"));
}

TEST_CASE("User overrides take precedence over the preset, and within each a method's table over the top-level keys") {
  Experiment experiment;
  experiment.overrides = Recipe::parse("generator_steps = 3\nsteps = 4\nstyle = {steps = 5, stylizer = 'own'}", "test");
  const auto make_recipe = [&](const std::string& method) {
    return experiment.make_recipe("recognition", get_method_definition(method, Dataset::Labels::classes));
  };
  Recipe drcn = make_recipe("drcn"), style = make_recipe("style");
  CHECK(drcn.get_int("generator_steps") == 3);
  CHECK(drcn.get_int("generator_width") == 16);
  CHECK(drcn.get_int("steps") == 4);
  CHECK(style.get_int("steps") == 5);
  CHECK(style.get_string("stylizer") == "own");
  experiment.stylizer = "flag";
  for (const char* method : {"style", "self-training"}) CHECK(make_recipe(method).get_string("stylizer") == "flag");
}

TEST_CASE("reproduce stylecoco rejects a misspelled key before it opens the data") {
  const ScratchDirectory scratch;
  const StyleCoco experiment{{scratch / "missing", scratch / "run", "cpu", Recipe::parse("epoch = 1", "test")}};
  Observer observer;
  CHECK_THROWS_WITH(reproduce(experiment, {}, observer), HasSubstring(R"(did you mean "epochs"?)"));
}

TEST_CASE("ResultsTable reports the mean and standard deviation over seeds") {
  ResultsTable table({"top-1", "other"});
  table.add("ours", {0.5, 0.25});
  table.add("ours", {0.7, 0.25});
  table.add("theirs", {0.596, NAN});
  CHECK_THAT(table.to_markdown(), HasSubstring("| ours | 60.0 ± 14.1 | 25.0 ± 0.0 |\n| theirs | 59.6 | |\n"));
  CHECK(table.to_csv() == "run,repeat,top-1,other\nours,1,0.5,0.25\nours,2,0.7,0.25\ntheirs,1,0.596,\n");
}

}  // namespace impasto::test
