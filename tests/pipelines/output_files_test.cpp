#include <nlohmann/json.hpp>

#include "base/directory_walk.h"
#include "base/json.h"
#include "pipelines/inference/detection_results.h"
#include "pipelines/inference/prediction_writer.h"
#include "pipelines/stylization/outputs.h"
#include "tests/support/catch.h"
#include "tests/support/images.h"
#include "tests/support/scratch.h"

namespace impasto {
namespace {

Dataset make_dataset(const std::vector<std::string>& names) {
  Dataset dataset;
  for (const std::string& name : names) dataset.samples.push_back({.file = name, .name = name});
  return dataset;
}

TEST_CASE("class predictions are escaped, and the file appears only on commit") {
  const test::ScratchDirectory directory;
  const auto write_and_read = [&](const char* name) {
    ClassPredictionWriter file(directory / name, {{"a, \"b\""}});
    file.add({.file = "=SUM(A1).jpg"}, {.accepted = {{.score = 0.5}}});
    file.add({.file = "caf\xE9.jpg"}, {.rejected = {{.score = 0.25}}});
    CHECK(!fs::exists(directory / name));
    file.commit();
    return read_file(directory / name);
  };
  CHECK(write_and_read("a.CSV") ==
        "file,class,confidence\n'=SUM(A1).jpg,\"a, \"\"b\"\"\",0.500000\ncaf\uFFFD.jpg,,0.250000\n");
  CHECK(Json::parse(write_and_read("a.json"))[1] ==
        Json{{"file", "caf\uFFFD.jpg"}, {"class", nullptr}, {"confidence", 0.25}});
  CHECK_THAT(write_and_read("a.jsonl"), HasSubstring("0.500000}\n{"));
  CHECK_THROWS_AS(write_and_read("a.xlsx"), UsageError);
}

TEST_CASE("detections round-trip through a results file, in the annotations' coordinates") {
  const test::ScratchDirectory directory;
  write_file(directory / "a.jpg", test::insert_exif_orientation(encode_jpeg(test::make_gradient_image()), 6));
  const Dataset dataset{
      Dataset::Labels::boxes, {"car", "dog"}, {3, 18}, {{.file = directory / "a.jpg", .id = 7, .size = {48, 32}}}};
  for (const char* name : {"a.json", "a.jsonl", "a.csv"}) {
    DetectionWriter file(directory / name, {{"car"}, {"dog"}}, dataset.category_ids);
    file.add(dataset.samples[0], {.accepted = {{{12, 0, 30, 10}, 1, 0.1F}}});
    file.commit();
  }
  CHECK_THAT(read_file(directory / "a.json"), HasSubstring(R"("image_id":7,"category_id":18)"));
  CHECK_THAT(read_file(directory / "a.csv"), HasSubstring("a.jpg,dog,0.100000,12.00,0.00,30.00,10.00\n"));
  CHECK(Json::parse(read_file(directory / "a.jsonl"))["detections"][0]["box"] == Json{12, 0, 30, 10});

  Observer observer;
  const BoxResult result = read_coco_results(directory / "a.json", dataset, observer)[0].at(0);
  CHECK((result.rect == Rect{0, 2, 10, 18} && result.label == 1 && result.score == 0.1F));
  write_file(directory / "b.json", R"([{"image_id": 8}])");
  CHECK_THROWS_WITH(read_coco_results(directory / "b.json", dataset, observer), HasSubstring("no image with the id 8"));
}

TEST_CASE("a result for an unannotated image is never matched to a different image with the same id") {
  const test::ScratchDirectory directory;
  const Dataset dataset{
      Dataset::Labels::boxes, {"dog"}, {1}, {{.name = "x/a.jpg", .id = 1}, {.name = "x/b.jpg", .id = 2}}};
  const auto round_trip_results = [&](const std::string& name) {
    DetectionWriter file(directory / "a.json", {{"dog"}}, dataset.category_ids);
    file.add({.file = name, .name = name}, {.accepted = {{{0, 0, 9, 9}, 0, 0.5F}}});
    file.commit();
    Observer observer;
    return read_coco_results(directory / "a.json", dataset, observer);
  };
  CHECK(round_trip_results("x/b.jpg")[1].size() == 1);
  CHECK(round_trip_results("002.jpg")[1].size() == 1);
  CHECK(round_trip_results("a.jpg")[0].size() == 1);
  CHECK_THROWS_WITH(round_trip_results("b.jpg"), HasSubstring("no image named b.jpg, and its id 1 belongs to x/a.jpg"));
}

TEST_CASE("every photo and style pair has a unique, non-hidden path inside the output directory") {
  const test::ScratchDirectory directory;
  const Dataset photos = make_dataset({"x/a.jpg", "x/a.png", "x/a.tif", "x/a-2.png", "../x/a.jpg", "/x/a.jpg",
                                       "x/a-stylized-b.jpg", ".x/.a.jpg", std::string(250, 'a') + ".jpg"});
  const Dataset styles = make_dataset({"c.jpg", "old/c.png", "b-stylized-c.jpg", std::string(250, 'b') + ".jpg"});
  const StylizeOutputs outputs(directory.path(), photos, styles);
  CHECK(outputs.get_path(0, 0) == directory / "x/a-stylized-c.jpg");
  CHECK(outputs.get_path(2, 1) == directory / "x/a-3-stylized-c-2.png");
  for (size_t i = 0; i < 36; ++i) write_file(outputs.get_path(i / 4, i % 4), "");
  CHECK(open_pictures(directory.path()).samples.size() == 36);
}

TEST_CASE("stylized images go in class directories, and the manifest is in photo order") {
  const test::ScratchDirectory directory;
  Dataset photos = make_dataset({"dog/a.jpg", "unreadable.jpg", "2020/b.jpg"});
  photos.labels = Dataset::Labels::classes;
  photos.classes = {"dog"};
  for (Sample& photo : photos.samples) photo.label = 0;
  const Dataset styles = make_dataset({"s.png"});
  StylizeOutputs outputs(directory.path(), photos, styles);
  outputs.record(2, {0});
  outputs.record(0, {0});
  outputs.commit();
  CHECK(list_directory(directory.path()) == std::vector<std::string>{"manifest.jsonl"});
  CHECK(read_file(directory / "manifest.jsonl") ==
        R"({"source":"dog/a.jpg","style":"s.png","output":"dog/a-stylized-s.jpg"}
{"source":"2020/b.jpg","style":"s.png","output":"dog/2020/b-stylized-s.jpg"}
)");
}

TEST_CASE("annotations are copied to each stylized image, and follow a resize and crop") {
  const test::ScratchDirectory directory;
  write_image(directory / "a.png", test::make_gradient_image({4, 2}));
  write_file(directory / "annotations.json", R"({"licenses": [{"id": 1}],
    "images": [{"id": 9, "file_name": "a.png", "width": 4, "height": 2, "license": 1}],
    "categories": [{"id": 18, "name": "dog", "skeleton": []}],
    "annotations": [
      {"id": 5, "image_id": 9, "category_id": 18, "bbox": [0, 0, 2, 1], "segmentation": [[0, 0, 2, 0, 2, 1]],
       "keypoints": [0, 0, 2, 2, 1, 1], "num_keypoints": 2},
      {"id": 5, "image_id": 9, "category_id": 18, "bbox": [2, 0, 1, 2], "segmentation": {"size": [2, 4], "counts": "422"}},
      {"id": 6, "image_id": 9, "category_id": 18, "bbox": [3, 0, 1, 1]}]})");
  Observer observer;
  const Dataset photos = open_dataset(directory.path(), {}, observer);
  const Dataset styles = make_dataset({"s.png", "t.png"});
  const auto write_annotations = [&](ResizeAndCrop transform) {
    StylizeOutputs outputs(directory / "out", photos, styles);
    outputs.record(0, {0, 1}, transform);
    outputs.commit();
    return Json::parse(read_file(directory / "out/annotations.json"));
  };

  Json unchanged = write_annotations({});
  CHECK(unchanged["images"][1] ==
        R"({"id": 2, "file_name": "a-stylized-t.png", "width": 4, "height": 2, "license": 1})"_json);
  CHECK((unchanged["licenses"].size() == 1 && unchanged["categories"][0].contains("skeleton")));
  CHECK(unchanged["annotations"][4] == R"({"id": 5, "image_id": 2, "category_id": 18, "bbox": [2, 0, 1, 2], "area": 2,
    "iscrowd": 0, "segmentation": {"size": [2, 4], "counts": "422"}})"_json);

  Json transformed = write_annotations({{8, 4}, {4, 4}})["annotations"];
  CHECK(transformed.size() == 4);
  CHECK(transformed[0] == R"({"id": 1, "image_id": 1, "category_id": 18, "bbox": [0, 0, 2, 2], "area": 4, "iscrowd": 0,
    "segmentation": [[-2, 0, 2, 0, 2, 2]], "keypoints": [0, 0, 0, 2, 2, 1], "num_keypoints": 1})"_json);
  CHECK(transformed[1]["segmentation"] == R"({"size": [4, 4], "counts": [8, 8]})"_json);
  CHECK_THROWS_AS(StylizeOutputs(directory.path(), photos, styles), UsageError);
}

}  // namespace
}  // namespace impasto
