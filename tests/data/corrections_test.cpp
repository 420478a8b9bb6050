// The gallery's corrections table, and merging it with other datasets. tests/oracle/test_pages.py saves one in a
// browser.
#include <random>
#include <set>

#include "data/merging.h"
#include "tests/data/dataset_fixture.h"

namespace impasto::test {
namespace {

/// Returns one line per sample, such as "a.jpg: cat dog".
Names list_tags(const Dataset& dataset) {
  Names lines;
  for (const Sample& sample : dataset.samples) {
    std::string& line = lines.emplace_back(sample.file.filename().string() + ":");
    for (const int label : get_class_labels(sample)) line += " " + dataset.classes[label];
  }
  return lines;
}

struct CorrectionsFixture : DatasetFixture {
  CorrectionsFixture() { add_images({"art/a.jpg", "art/=b.jpg", "art/c.jpg", "photos/Dog/1.jpg", "photos/ox/2.jpg"}); }

  /// In `text`, "~" stands for the art's directory.
  fs::path save(const std::string& name, const std::string& text) const {
    std::string expanded;
    for (const char character : text) character == '~' ? expanded += directory / "art" : expanded += character;
    add_file("Downloads/" + name, expanded);
    return directory / "Downloads" / name;
  }
};

}  // namespace

TEST_CASE_METHOD(CorrectionsFixture, "Corrections: a table gives the same tags after a spreadsheet has resaved it") {
  const std::string text = GENERATE(
      "\xEF\xBB\xBF"
      "file,class,correction\r\n\"~/a.jpg\",\"'=x\",added\r\n\"~/=b.jpg\",(none of these),added\r\n"
      "\"~/a.jpg\",\"'007\",accepted\r\n\"~/c.jpg\",\"[\"\"sea, calm\"\"]\",added\r\n",
      "My corrections;;\n;;\nClass;File;Correction\n=x;~/a.jpg;\nNone of these;~/=b.jpg;\n'007;~/a.jpg;\n"
      "[\"sea, calm\"];~/c.jpg;\n",
      "file\tclass\n~/a.jpg\t'007; =x\n~/=b.jpg\t(None of these)\n~/c.jpg\t[\"sea, calm\"]\n");
  const Dataset dataset = open(save("c (1).csv", text));
  CHECK(list_tags(dataset) == Names{"a.jpg: 007 =x", "=b.jpg:", "c.jpg: sea, calm"});
  CHECK(std::ranges::all_of(dataset.samples, &Sample::is_correction));
  CHECK(dataset.usage.used_count == 4);
  CHECK(recorder.skips.empty());
}

TEST_CASE_METHOD(CorrectionsFixture, "Corrections: an empty class or a missing image is no label") {
  add_images({"Downloads/moved.jpg"});
  const fs::path table = save("c.csv", "file,class,correction\n~/a.jpg,,\n~/c.jpg,dog,added\n~/moved.jpg,Dog,added\n");
  CHECK(list_tags(open(table)) == Names{"c.jpg: dog"});
  CHECK_THAT(recorder.skips, HasSubstring("a.jpg has no class") && HasSubstring("moved.jpg: the image file was not"));

  const Dataset predictions = open(save("tags.csv", "file,class,confidence\n~/a.jpg,,\n~/c.jpg,dog,0.9\n"));
  CHECK(list_tags(predictions) == Names{"c.jpg: dog"});
  CHECK(!predictions.samples[0].is_correction);

  CHECK_THROWS_WITH(open(save("c.csv", "file,correction\n~/a.jpg,added\n")), HasSubstring("needs the column 'class'"));
  CHECK_THROWS_WITH(open(save("both.csv", "file,class\n~/a.jpg,(none of these)\n~/a.jpg,dog\n")),
                    HasSubstring("both.csv:3: ") && HasSubstring("has both (none of these) and a class"));
}

TEST_CASE_METHOD(CorrectionsFixture, "Corrections: --images finds a collection that has moved") {
  const fs::path table = save("c.csv", "file,class,correction\n~/a.jpg,dog,added\n");
  fs::rename(directory / "art", directory / "archive");
  CHECK(open(table, {.images = directory / "archive"}).samples.at(0).file == directory / "archive/a.jpg");
}

TEST_CASE_METHOD(CorrectionsFixture, "Merging: classes match by name, and the last correction of an image counts") {
  const std::vector<fs::path> paths{
      directory / "photos",
      save("1.csv", "file,class,correction\n~/a.jpg,ox,added\n~/c.jpg,cat,added\n~/../photos/ox/2.jpg,dog,added\n"),
      save("2.csv", "file,class,correction\n~/a.jpg,(none of these),added\n")};
  Dataset merged = open_datasets(paths, {}, recorder);
  CHECK(merged.classes == Names{"Dog", "ox", "cat"});
  CHECK(list_tags(merged) == Names{"1.jpg: Dog", "c.jpg: cat", "2.jpg: Dog", "a.jpg:"});
  CHECK_THROWS_WITH(require_single_labels(merged, "--photos"), HasSubstring("None of these"));

  set_classes(merged, {"boat", "CAT"});
  CHECK(list_tags(merged) == Names{"c.jpg: CAT", "2.jpg:", "a.jpg:"});
  CHECK(open_datasets({paths[0], paths[1]}, {}, recorder).labels == Dataset::Labels::classes);
  CHECK_THROWS_WITH(open_datasets({paths[0], directory / "art"}, {}, recorder), HasSubstring("2 of 2 has no labels"));
}

TEST_CASE_METHOD(CorrectionsFixture, "Merging: boxes keep their classes, and get distinct ids") {
  const fs::path first = save("1.csv", "file,xmin,ymin,xmax,ymax,class\n~/a.jpg,1,2,10,20,ox\n");
  const fs::path second = save("2.csv", "file,xmin,ymin,xmax,ymax,class\n~/c.jpg,1,2,9,9,cat\n~/c.jpg,3,3,9,9,ox\n");
  const Dataset merged = open_datasets({first, second}, {}, recorder);
  CHECK(merged.classes == Names{"ox", "cat"});
  CHECK(merged.category_ids == std::vector<int64_t>{1, 2});
  const Sample& sample = merged.samples.at(1);
  CHECK(std::vector{sample.annotations.at(0).label, sample.ground_truth.at(1).label} == std::vector{1, 0});
  CHECK(sample.id != merged.samples[0].id);
  CHECK_THROWS_WITH(open_datasets({directory / "photos", first}, {}, recorder), HasSubstring("dataset 2 has boxes"));
}

TEST_CASE("Merging: every sample keeps the names of its classes") {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the test is reproducible
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Dataset> datasets(2 + random() % 3);
    std::vector<std::set<std::string>> expected, actual;
    for (Dataset& dataset : datasets) {
      dataset = {.labels = Dataset::Labels::tags, .classes = {"a", "b", "c", "d", "e"}};
      std::ranges::shuffle(dataset.classes, random);
      dataset.classes.resize(1 + random() % 4);
      Sample& sample = dataset.samples.emplace_back(Sample{.file = std::to_string(expected.size())});
      sample.is_correction = true;
      expected.emplace_back();
      for (int label = 0; label < std::ssize(dataset.classes); ++label) {
        if (random() % 2 == 0) continue;
        sample.tags.push_back(label);
        expected.back().insert(dataset.classes[label]);
      }
    }
    const Dataset merged = merge_datasets(datasets);
    for (const Sample& sample : merged.samples) {
      actual.emplace_back();
      for (const int label : get_class_labels(sample)) actual.back().insert(merged.classes[label]);
    }
    REQUIRE(actual == expected);
  }
}

}  // namespace impasto::test
