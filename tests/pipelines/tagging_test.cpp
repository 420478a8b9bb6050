#include <numeric>
#include <random>
#include <ranges>

#include "pipelines/tagging/fit.h"
#include "pipelines/tagging/vocabulary.h"
#include "tests/support/catch.h"
#include "tests/support/recording_observer.h"

namespace impasto::test {
namespace {

using Words = std::vector<std::string>;
using Vector = std::vector<float>;

constexpr int kWidth = 128;

/// A random vector of about unit length that depends only on `text`.
Vector make_direction(const std::string& text) {
  std::seed_seq seed(text.begin(), text.end());
  std::mt19937 generator(seed);
  Vector direction(kWidth);
  for (float& value : direction) value = (generator() % 2 == 0 ? 1.0F : -1.0F) / std::sqrt(float{kWidth});
  return direction;
}

Vector mix_directions(const std::vector<std::pair<std::string, float>>& components) {
  Vector sum(kWidth);
  for (const auto& [text, weight] : components) {
    for (auto [total, value] : std::views::zip(sum, make_direction(text))) total += weight * value;
  }
  return sum;
}

/// A prompt is its subject's direction, plus noise.
Vector embed_prompt(const std::string& prompt) {
  const size_t position = prompt.find(" of a ");
  return mix_directions(
      {{position == std::string::npos ? prompt : prompt.substr(position + 6), 1}, {'#' + prompt, 0.2F}});
}

Tensor to_rows(const std::vector<Vector>& rows) {
  return Tensor::from_vector({static_cast<int>(rows.size()), kWidth}, Vector(std::from_range, std::views::join(rows)));
}

std::vector<int> get_choices(const Tensor& scores) {
  std::vector<int> choices;
  for (const auto row : scores.to_floats() | std::views::chunk(scores.size(1)))
    choices.push_back(static_cast<int>(std::ranges::max_element(row) - row.begin()));
  return choices;
}

/// A synthetic embedding space. An image is the sum of its subject's name, a look that the name does not describe, its
/// domain and noise.
struct TaggingFixture {
  TaggingFixture() {
    data.text_encoder = {
        [](auto prompts) { return to_rows({std::from_range, prompts | std::views::transform(embed_prompt)}); }, 30};
    recipe.set_schema(make_tagging_schema());
  }

  void set_classes(const Words& names) {
    data.class_names.clear();
    for (const std::string& name : names) data.class_names.push_back({name});
  }

  /// Image i shows subjects[i % subjects.size()].
  Tensor make_images(const Words& subjects, int count, const std::string& domain = "art") {
    std::vector<Vector> rows;
    for (int index = 0; index < count; ++index) {
      const std::string& subject = subjects[index % subjects.size()];
      rows.push_back(mix_directions(
          {{subject, name_strength}, {subject + domain, 0.6F}, {domain, 0.5F}, {std::to_string(++image_count), 0.7F}}));
    }
    return to_rows(rows);
  }

  void set_photos(const Words& subjects) {
    data.photos = {make_images(subjects, 60, "photo")};
    for (int index = 0; index < 60; ++index) data.photos.tags.push_back({index % static_cast<int>(subjects.size())});
  }

  TaggingResult fit() { return fit_tagging_head(data, read_tagging_config(recipe), recorder); }

  /// The oracle: the cosine with the mean of each name's normalized prompts.
  std::vector<int> classify_zero_shot(const Tensor& images) const {
    const auto dot = [](const auto& a, const auto& b) {
      return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F);
    };
    std::vector<Vector> means;
    for (const Words& names : data.class_names) {
      Vector& mean = means.emplace_back(kWidth);
      for (const char* prefix : {"", "a photo of a ", "a painting of a ", "a cartoon of a ", "a sketch of a "}) {
        const Vector prompt = embed_prompt(prefix + names[0]);
        for (int index = 0; index < kWidth; ++index) mean[index] += prompt[index] / std::sqrt(dot(prompt, prompt));
      }
    }
    Vector scores;
    for (const auto image : images.to_floats() | std::views::chunk(kWidth)) {
      for (const Vector& mean : means) scores.push_back(dot(image, mean) / std::sqrt(dot(mean, mean)));
    }
    return get_choices(Tensor::from_vector({images.size(0), static_cast<int>(means.size())}, scores));
  }

  /// For images of all classes in turn.
  double compute_accuracy(const std::vector<int>& choices) const {
    double correct_count = 0;
    for (size_t index = 0; index < choices.size(); ++index)
      correct_count += std::cmp_equal(choices[index], index % data.class_names.size()) ? 1 : 0;
    return correct_count / static_cast<double>(choices.size());
  }

  TaggingData data;
  Recipe recipe;
  RecordingObserver recorder;
  float name_strength = 1;
  int image_count = 0;
};

std::vector<std::vector<int>> get_tags(const TaggingHead& head, const Tensor& images) {
  std::vector<std::vector<int>> tags(images.size(0));
  const Vector confidences = head(images).confidences.to_floats();
  for (int index = 0; index < std::ssize(confidences); ++index) {
    if (confidences[index] >= kDefaultMinTagConfidence)
      tags[index / head.class_count()].push_back(index % head.class_count());
  }
  return tags;
}

using Tags = std::vector<std::vector<int>>;

}  // namespace

TEST_CASE("A class name becomes the words that it has", "[tagging]") {
  for (const char* name :
       {"still life", "Still_Life", "StillLife", "003.still-life", "n0123_still_life", " STILL  LIFE"})
    CHECK(to_phrase(name) == "still life");
  for (const char* name : {"", "7", "n0123", "class_2", "Label7", "A", "_"}) CHECK(to_phrase(name).empty());
  CHECK(to_phrase("Apollo 11") == "apollo 11");
  CHECK(to_phrase("1920s") == "1920s");
  CHECK(to_phrase("\u00C9glise") == "\u00E9glise");
  CHECK(to_phrase("\u99AC") == "\u99AC");
}

TEST_CASE("A name includes its narrower terms, recursively and in the plural", "[tagging]") {
  const Vocabulary vocabulary(
      "# A comment\n[subject]\nanimal, beast: dog, cat\ndog: dog, puppy\ntree\n[style]\nCubism\n");
  CHECK(vocabulary.find_narrower_terms("beasts") == std::set{0, 1, 2});
  CHECK(vocabulary.find_narrower_terms("dog") == std::set{0, 2});
  CHECK(vocabulary.find_narrower_terms("puppies") == std::set{2});
  CHECK(vocabulary.find_narrower_terms("poodle").empty());
  CHECK(vocabulary.terms().back().text == "cubism");
  CHECK(vocabulary.terms().back().facet == 1);
}

TEST_CASE_METHOD(TaggingFixture, "Names tag what is there, and nothing else", "[tagging]") {
  set_classes({"Animals", "dog", "Saint_Jerome", "cubism"});
  data.class_names.push_back({"n0123", "gondola"});
  const TaggingHead head = fit().head;
  CHECK(head.is_multi_label());
  const auto get_subject_tags = [&](const Words& subjects) {
    std::vector<std::pair<std::string, float>> components;
    for (const std::string& subject : subjects) components.emplace_back(subject, 1);
    return get_tags(head, to_rows({mix_directions(components)})).front();
  };
  CHECK(get_subject_tags({"landscape", "baroque"}).empty());
  CHECK(get_subject_tags({"landscape", "cubism"}) == std::vector{3});
  CHECK(get_subject_tags({"owl", "baroque"}) == std::vector{0});
  CHECK(get_subject_tags({"dog", "baroque"}) == std::vector{0, 1});
  CHECK(get_subject_tags({"saint jerome", "cubism"}) == std::vector{2, 3});
  CHECK(get_subject_tags({"gondola", "baroque"}) == std::vector{4});
}

TEST_CASE_METHOD(TaggingFixture, "Adaptation beats zero-shot, and is no worse where the art is of no help",
                 "[tagging]") {
  const Words classes{"zebra", "harp", "castle", "tulip"};
  set_classes(classes);
  name_strength = 0.25F;
  const Tensor test_images = make_images(classes, 400);
  const std::vector<int> zero_shot = classify_zero_shot(test_images);
  REQUIRE(compute_accuracy(zero_shot) < 0.95);
  const auto adapt_to = [&](const Words& subjects, int count) {
    data.art = make_images(subjects, count);
    return get_choices(fit().head(test_images).logits);
  };

  SECTION("Without adaptation it is zero-shot") {
    recipe.set("refinement_rounds", 0.0);
    CHECK(adapt_to(classes, 40) == zero_shot);
  }
  SECTION("Art of all classes") {
    CHECK(compute_accuracy(adapt_to(classes, 600)) > compute_accuracy(zero_shot) + 0.04);
  }
  SECTION("Ten artworks") { CHECK(compute_accuracy(adapt_to(classes, 10)) >= compute_accuracy(zero_shot) - 0.005); }
  SECTION("Art of some classes, and of other subjects") {
    CHECK(compute_accuracy(adapt_to({"zebra", "harp", "seascape", "map"}, 600)) >= compute_accuracy(zero_shot) - 0.005);
  }
}

TEST_CASE_METHOD(TaggingFixture, "Photos override names that mislead or mean nothing", "[tagging]") {
  const Words subjects{"zebra", "harp", "castle", "tulip"};
  set_classes({"harp", "zebra", "2", "tulip"});
  set_photos(subjects);
  data.art = make_images(subjects, 80);
  const bool has_text_encoder = GENERATE(true, false);
  if (!has_text_encoder) data.text_encoder.reset();
  const TaggingResult result = fit();
  CHECK_FALSE(result.head.is_multi_label());
  CHECK(result.labeled_accuracy == 1);
  CHECK(get_tags(result.head, make_images(subjects, 4)) == Tags{{0}, {1}, {2}, {3}});
  if (!has_text_encoder) return;

  CHECK(get_tags(result.head, make_images({"seascape", "map"}, 2)) == Tags(2));
  for (int label = 0; label < 4; ++label) {
    CHECK(result.classes[label].name_weight == (label == 3 ? 1 : 0));
    CHECK(result.classes[label].words == Words{subjects[label]});
    CHECK(result.classes[label].tagged_count == 20);
  }
  CHECK_THAT(recorder.notes, HasSubstring("harp (more like zebra), zebra (more like harp)\n"));
}

TEST_CASE_METHOD(TaggingFixture, "Corrections change their own images and similar ones", "[tagging]") {
  set_classes({"zebra", "harp"});
  if (GENERATE(false, true)) set_photos({"zebra", "harp"});
  const Words subjects{"zebra", "harp", "lute"};
  data.art = make_images(subjects, 120);
  const Tensor test_images = make_images(subjects, 3);
  const TaggingHead uncorrected = fit().head;
  REQUIRE(get_tags(uncorrected, test_images) == Tags{{0}, {1}, {}});

  data.corrections = {data.art.slice(0, 30)};
  for (int index = 0; index < 10; ++index) data.corrections.tags.append_range(Tags{{}, {1}, {1}});
  const TaggingHead head = fit().head;
  CHECK(get_tags(head, data.corrections.embeddings) == data.corrections.tags);
  CHECK(get_tags(head, test_images.slice(0, 2)) == Tags{{}, {1}});
  const Tensor lute = test_images.slice(2, 1);
  CHECK(head(lute).presence_logits.to_floats()[1] > uncorrected(lute).presence_logits.to_floats()[1] + 5);
}

TEST_CASE_METHOD(TaggingFixture, "Any small input gives a valid head that treats images independently", "[tagging]") {
  std::mt19937 generator(GENERATE(range(0, 12)));
  const Words all_subjects{"zebra", "harp", "animal"};
  const Words subjects(all_subjects.begin(), all_subjects.begin() + 1 + generator() % 3);
  set_classes(subjects);
  for (LabeledEmbeddings* labeled : {&data.photos, &data.corrections}) {
    labeled->tags.resize(generator() % 4);
    if (!labeled->tags.empty()) labeled->embeddings = make_images(subjects, static_cast<int>(labeled->tags.size()));
    for (std::vector<int>& tags : labeled->tags) {
      for (int label = 0; label < std::ssize(subjects); ++label) {
        if (generator() % 3 == 0) tags.push_back(label);
      }
    }
  }
  if (const size_t count = generator() % 3; count > 0)
    data.art = to_rows({count * count * 5 - 4, make_direction("copy")});

  const TaggingHead fitted = fit().head;
  ModelFile file("classifier", fitted.state_dict());
  fitted.write(file);
  const Tensor images = make_images(all_subjects, 6);
  const Vector confidences = fitted(images).confidences.to_floats();
  for (const auto [index, row] : confidences | std::views::chunk(subjects.size()) | std::views::enumerate) {
    CHECK(std::ranges::fold_left(row, 0.0F, std::plus()) <= (fitted.is_multi_label() ? 3 : 1.00001));
    const Vector single = TaggingHead::read(file)(images.slice(static_cast<int>(index), 1)).confidences.to_floats();
    for (const auto [actual, expected] : std::views::zip(single, row)) CHECK(actual == Approx(expected).margin(1e-4));
  }
}

TEST_CASE_METHOD(TaggingFixture, "A class that nothing defines is refused", "[tagging]") {
  data.art = make_images({"zebra"}, 4);
  set_classes({"zebra", "0", "n0123"});
  CHECK_THROWS_WITH(fit(), HasSubstring("nor a labeled image: 0, n0123;"));
  set_classes({"zebra"});
  set_photos({"zebra"});
  data.text_encoder.reset();
  CHECK_THROWS_WITH(fit(), HasSubstring("at least two classes"));
}

TEST_CASE("The uncertainty is the probability of any wrong tag", "[tagging]") {
  CHECK(compute_tag_uncertainty(Vector{1, 0}) == 0);
  CHECK(compute_tag_uncertainty(Vector{0.8F, 0.5F, 0.1F}) == Approx(1 - 0.8 * 0.5 * 0.9));
}

}  // namespace impasto::test
