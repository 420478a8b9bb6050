#include "pipelines/search.h"

#include <set>
#include <thread>

#include "base/csv.h"
#include "base/random.h"
#include "base/text.h"
#include "pipelines/common/output_directory.h"
#include "pipelines/index.h"
#include "pipelines/inference/embedders.h"
#include "pipelines/search/gradient_descriptor.h"
#include "pipelines/search/index_update.h"
#include "pipelines/search/near_duplicates.h"
#include "tests/support/catch.h"
#include "tests/support/images.h"
#include "tests/support/recording_observer.h"
#include "tests/support/scratch.h"
#include "tests/support/transformers.h"

namespace impasto::test {
namespace {

double compute_reference_cosine(const std::vector<float>& a, const std::vector<float>& b) {
  const auto dot = [](const auto& x, const auto& y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0); };
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

/// Random embeddings with a common component, like a transformer's.
struct RandomEmbeddings {
  static constexpr size_t kWidth = 72;

  void add_row(const std::vector<float>& center, float noise) {
    std::vector<float> row = center;
    for (float& value : row) value += noise * random.normal();
    values.append_range(UnitVector(row).values);
    rows.push_back(row);
  }
  void add_unrelated_rows(int count) {
    while (count-- > 0) add_row(std::vector<float>(kWidth, 1), 1);
  }
  UnitVectorMatrix get_matrix() const { return {values.data(), rows.size(), kWidth}; }

  Random random{1, RngStreamId("embeddings")};
  std::vector<std::vector<float>> rows;
  std::vector<int16_t> values;
};

TEST_CASE_METHOD(RandomEmbeddings, "The nearest rows match a float64 reference", "[search]") {
  add_unrelated_rows(9000);
  add_row(rows[5], 0);
  std::vector<double> cosines(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) cosines[row] = compute_reference_cosine(rows[row], rows[5]);
  std::ranges::sort(cosines, std::greater());
  const std::vector<ScoredRow> nearest = find_nearest_rows(get_matrix(), get_matrix()[5], 30);
  REQUIRE(nearest.size() == 30);
  CHECK(std::pair(nearest[0].row, nearest[1].row) == std::pair<size_t, size_t>(5, 9000));
  for (size_t rank = 0; rank < nearest.size(); ++rank) {
    CHECK(nearest[rank].cosine == Approx(cosines[rank]).margin(1e-4));
    CHECK(nearest[rank].cosine == Approx(compute_reference_cosine(rows[nearest[rank].row], rows[5])).margin(1e-4));
  }
  CHECK_THROWS_WITH(UnitVector(std::vector<float>{1, NAN}), HasSubstring("not finite"));
}

TEST_CASE_METHOD(RandomEmbeddings, "Hashing finds the planted near-duplicates, and no others", "[search]") {
  add_unrelated_rows(5000);
  std::vector<std::vector<size_t>> expected;
  for (size_t row = 0; row < 50; ++row) {
    expected.push_back({row});
    // The last group is larger than the window in which rows are compared.
    for (int count = row < 49 ? 1 : 300; count > 0; --count) {
      expected.back().push_back(rows.size());
      add_row(rows[row], row < 49 ? 0.2F : 0);
    }
  }
  Observer observer;
  expected.erase(expected.begin());
  const auto excludes_row_0 = [](size_t a, size_t b, float) { return std::min(a, b) != 0; };
  CHECK(find_near_duplicates(get_matrix(), 0.97F, excludes_row_0, observer) == expected);
}

struct IndexFixture {
  IndexFixture() {
    write_tiny_transformer(model, "siglip");
    for (int seed = 0; seed < 5; ++seed) write_image(art / fmt::format("{}.png", seed), make_image(seed));
  }

  static Image make_image(uint32_t seed) {
    Random random(seed, RngStreamId("image"));
    Image image({4, 4});
    for (uint8_t& value : image.rgb) value = random.uniform_int(256);
    return resize(image, {40, 32});
  }

  /// Returns the counts of images, and of added, changed and removed ones.
  std::vector<int64_t> update_index(std::vector<fs::path> inputs = {}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));  // A more recent status could not show a change.
    if (inputs.empty()) inputs = {art};
    observer = {};
    const IndexSummary summary = index_images({std::move(inputs), index, model}, {}, observer);
    return {summary.image_count, summary.added_count, summary.changed_count, summary.removed_count};
  }

  std::vector<SearchResult> search(const decltype(SearchJob::query)& query, int count = 100) {
    return search_index({index, query, count}, {}, observer).results;
  }

  /// Checks that the index holds exactly `files`, with the embeddings of their present contents.
  void check_index_contents(const std::set<fs::path>& files) {
    const ImageEmbedder embedder(model, {}, observer);
    const std::vector<float> query =
        TextEmbedder(model, {}, observer).embed(std::vector<std::string>{"a boat"}).to_floats();
    const std::vector<SearchResult> results = search(TextQuery{"a boat"});
    std::set<fs::path> found_files;
    for (const auto& [file, score] : results) {
      found_files.insert(file);
      const Tensor embedding = embedder.embed_images(std::vector{read_image(file)});
      CHECK(score == Approx(compute_reference_cosine(embedding.to_floats(), query)).margin(1e-4));
    }
    CHECK(found_files == files);
    CHECK(results.size() == files.size());
    CHECK(std::ranges::is_sorted(results, std::greater(), &SearchResult::score));
  }

  std::set<fs::path> list_art() const { return {fs::directory_iterator(art), {}}; }

  ScratchDirectory scratch;
  fs::path root = fs::canonical(scratch.path());
  fs::path model = root / "model", art = root / "project/art", index = root / "project/index";
  RecordingObserver observer;
};

using Counts = std::vector<int64_t>;

TEST_CASE_METHOD(IndexFixture, "An index follows new, changed, renamed and deleted files", "[search]") {
  CHECK(update_index({art, art / "../art/1.png"}) == Counts{5, 5, 0, 0});
  check_index_contents(list_art());
  CHECK(update_index() == Counts{5, 0, 0, 0});

  write_image(art / "new.png", make_image(10));
  const auto modification_time = fs::last_write_time(art / "0.png");
  write_image(art / "0.png", make_image(11));
  fs::last_write_time(art / "0.png", modification_time);
  fs::rename(art / "1.png", art / "=renamed.png");
  fs::remove(art / "2.png");
  write_file(art / "3.png", "no longer an image");
  CHECK(update_index() == Counts{4, 2, 1, 3});
  CHECK_THAT(observer.skips, HasSubstring("3.png"));
  fs::remove(art / "3.png");
  check_index_contents(list_art());

  fs::rename(art / "0.png", root / "swapped");
  fs::rename(art / "4.png", art / "0.png");
  fs::rename(root / "swapped", art / "4.png");
  CHECK(update_index() == Counts{4, 0, 2, 0});
  check_index_contents(list_art());
}

TEST_CASE_METHOD(IndexFixture, "An index lists exact and resized copies as near-duplicates", "[search]") {
  fs::copy(art / "1.png", art / "1b, copy.png");
  write_image(art / "3b.jpg", resize(make_image(3), {80, 64}));
  update_index();
  const std::vector<CsvRow> rows = parse_csv(read_text(index / "duplicates.csv"), ',');
  REQUIRE(rows.size() == 5);
  CHECK(rows[2].cells == std::vector<std::string>{"1", art / "1b, copy.png", "1.000", "true"});
  CHECK(rows[3].cells == std::vector<std::string>{"2", art / "3.png", "1.000", "false"});
  CHECK(rows[4].cell(1) == art / "3b.jpg");
  CHECK(rows[4].cell(3) == "false");
}

TEST_CASE_METHOD(IndexFixture, "An update reads only new files, and a checkpoint keeps its progress", "[search]") {
  update_index();
  for (const int seed : {5, 6}) write_image(art / fmt::format("{}.png", seed), make_image(seed));
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  ImageList images;
  images.add(art);
  IndexUpdate update(index, 16, {art}, images, observer);
  CHECK(update.get_pending_positions() == std::vector<size_t>{5, 6});
  update.set_features(6, 1, ImageEmbedder(model, {}, observer).embed_images(std::vector{make_image(6)}).to_floats(),
                      read_gradient_descriptor(art / "6.png"));
  update.write_checkpoint();
  update.write_checkpoint();
  CHECK(update_index() == Counts{7, 1, 0, 0});
  check_index_contents(list_art());
}

TEST_CASE_METHOD(IndexFixture, "An index keeps the images of other inputs, even unavailable ones", "[search]") {
  write_image(root / "volume/a.png", make_image(20));
  update_index({root / "volume"});
  CHECK(update_index() == Counts{6, 5, 0, 0});
  fs::rename(root / "volume", root / "elsewhere");
  CHECK(update_index() == Counts{6, 0, 0, 0});
  CHECK_THAT(observer.notes, HasSubstring("keeping 1 indexed images"));
  search(TextQuery{"a boat"});
  CHECK_THAT(observer.notes, HasSubstring("1 of the results no longer exist"));
  CHECK(update_index({root / "elsewhere"}) == Counts{6, 1, 0, 1});
}

TEST_CASE_METHOD(IndexFixture, "An index can be moved with its collection, or alone", "[search]") {
  update_index();
  if (GENERATE(true, false)) {
    fs::rename(root / "project", root / "moved");
    art = root / "moved/art";
  } else {
    write_image(root / "moved/art/0.png", make_gradient_image());  // Has an indexed file's relative path.
    fs::rename(index, root / "moved/index");
  }
  index = root / "moved/index";
  check_index_contents(list_art());
  CHECK(update_index() == Counts{5, 0, 0, 0});
}

TEST_CASE_METHOD(IndexFixture, "A search by example finds the example first", "[search]") {
  write_tiny_transformer(model, "dinov2");
  update_index();
  for (const auto& results : {search(art / "3.png", 2), search(make_image(3), 2)}) {
    REQUIRE(results.size() == 2);
    CHECK(results[0].file == art / "3.png");
    CHECK(results[0].score == Approx(1).margin(1e-4));
  }
  for (const char* name : {"3.png", "4.png"}) {
    search_index({index, art / name, 1, root / "results.html"}, {}, observer);
    CHECK_THAT(read_file(root / "results.html"), HasSubstring(name));
  }
  write_file(root / "notes.html", "<p>notes");
  CHECK_THROWS_WITH(search_index({index, art / "3.png", 1, root / "notes.html"}, {}, observer), HasSubstring("exists"));
  CHECK_THROWS_WITH(search(TextQuery{"a boat"}), HasSubstring("has no text tower"));
}

TEST_CASE_METHOD(IndexFixture, "Index and search name the cause of an error", "[search]") {
  CHECK_THROWS_WITH(index_images({{art}, art, model}, {}, observer), HasSubstring("is not empty"));
  CHECK_THROWS_WITH(search_index({art, TextQuery{"a"}}, {}, observer), HasSubstring("is not an index"));
  update_index();
  CHECK_THROWS_WITH(search(TextQuery{" ?"}), HasSubstring("has no words"));
  CHECK_THROWS_WITH(search(TextQuery{"a"}, 0), HasSubstring("-k must be at least 1"));
  CHECK_THROWS_WITH(search(root / "missing.png"), HasSubstring("cannot read the query image"));
  {
    const DirectoryLock lock(index, index);
    CHECK_THROWS_WITH(update_index(), HasSubstring("another process is writing"));
  }

  std::string bytes = read_file(index / "images.bin");
  bytes[100] ^= 1;
  write_file(index / "images.bin", bytes);
  CHECK_THROWS_WITH(update_index(), HasSubstring("is corrupt"));
  for (const size_t size : {size_t{0}, size_t{64}, bytes.size() - 1}) {
    write_file(index / "images.bin", bytes.substr(0, size));
    CHECK_THROWS_WITH(search(TextQuery{"a"}), HasSubstring("is corrupt"));
  }
  write_file(index / "images.bin", bytes);

  write_tiny_transformer(model, "dinov2");
  CHECK_THROWS_WITH(update_index(), HasSubstring("other weights"));
  CHECK_THROWS_WITH(search(art / "0.png"), HasSubstring("other weights"));
  write_file(index / "index.json", R"({"impasto_index": 2})");
  CHECK_THROWS_WITH(search(TextQuery{"a"}), HasSubstring("requires a newer Impasto"));
}

}  // namespace
}  // namespace impasto::test
