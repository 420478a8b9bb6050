// Class lists, the selection of tags, their metrics, and the models that can abstain.
#include <cmath>

#include "base/random.h"
#include "base/text.h"
#include "pipelines/evaluate.h"
#include "pipelines/inference/tagging_model.h"
#include "pipelines/predict.h"
#include "pipelines/predictor.h"
#include "pipelines/tagging/fit.h"
#include "tests/support/art.h"
#include "tests/support/catch.h"
#include "tests/support/recording_observer.h"
#include "tests/support/transformers.h"

namespace impasto::test {
namespace {

using Labels = std::vector<int>;
using enum ClassifierOutputs;

constexpr const char* kHorseUri = "https://iconclass.org/47I213(HORSE)";

Labels get_labels(const std::vector<Detection>& detections) {
  Labels labels;
  for (const Detection& detection : detections) labels.push_back(detection.label);
  return labels;
}

/// A tagging head on a tiny transformer, fitted to the stripes.
struct TaggerFixture : StripesAndSketches {
  TaggerFixture() {
    write_tiny_transformer(backbone, "dinov2");
    const ImageEmbedder embedder(backbone, {}, recorder);
    std::vector<Image> images;
    TaggingData data{.class_names = {{"across"}, {"down"}}};
    for (const Sample& sample : dataset.samples) {
      images.push_back(read_image(sample.file));
      data.photos.tags.push_back({sample.label});
    }
    data.photos.embeddings = data.art = embedder.embed_images(images);
    Recipe recipe;
    recipe.set_schema(make_tagging_schema());
    const TaggingResult result = fit_tagging_head(data, read_tagging_config(recipe), recorder);
    expected_confidences = result.art_output.confidences.to_floats();
    make_tagging_model_file(result.head, {{"across", {}, kHorseUri}, {"down"}}, backbone, embedder).write(model);
  }

  RecordingObserver recorder;
  fs::path backbone = scratch / "tiny", model = scratch / "run" / kModelFileName;
  Dataset dataset = open_dataset(photos, {}, recorder);
  std::vector<float> expected_confidences;
};

}  // namespace

TEST_CASE("A class list gives the same classes however it is typed or saved") {
  const ScratchDirectory scratch;
  const std::string uri = kHorseUri;
  const ClassList expected{{"horse", {"pony", "war horse"}, uri}, {"caf\u00E9"}};
  for (const std::string& text : {
           "horse <" + uri + ">: pony, war horse\ncaf\u00E9",
           "\uFEFF# Subjects\r\n\r\n horse :pony;war  horse, <" + uri + "> \r\ncafe\u0301:\r\n",
           "horse " + uri + ": pony, war horse,\ncaf\u00E9\n",
           "- horse (" + uri + ")\u00A0\uFF1A pony\uFF0Cwar horse\n- caf\u00E9\n",
           "horse: pony, Horse\ncaf\u00E9\nHorse: war horse, Pony, " + uri + "\n",
           "\"horse <" + uri + ">: pony, war horse\",,\n,,\ncaf\u00E9,,\n",
           "horse\t" + uri + "\n\"horse\": pony\twar horse\ncaf\u00E9\t\n",
       }) {
    CAPTURE(text);
    write_file(scratch / "classes.txt", text);
    CHECK(read_class_list({scratch / "classes.txt"}) == expected);
  }
  CHECK(read_class_list({"horse", " boat", "", "horse"}) == ClassList{{"horse"}, {"boat"}});
  const ClassList unusual{{"a: \"b\", <c>", {"d: e"}, "urn:f, g"}, {"# A"}, {"# a"}, {"- http://h"}};
  CHECK(parse_class_list(format_class_list(unusual), "") == unusual);
}

TEST_CASE("An ambiguous class list is refused with its line and the cause") {
  for (const auto& [text, message] : {std::pair{"dog\nhorse, pony", "a.txt:2: \"horse, pony\" may be several classes"},
                                      {": pony", "a.txt:1: the class has no name"},
                                      {"horse <a> <b>", "at most one identifier"},
                                      {"horse <a>\nHorse <b>", "a.txt:2: the class \"Horse\" already has"},
                                      {"horse <a", "no closing >"},
                                      {"horse: http://a/1,pony", "write it as <address>"},
                                      {"caf\xE9", "not UTF-8"},
                                      {"# horse\n\n", "lists no classes"}}) {
    CHECK_THROWS_WITH(parse_class_list(text, "a.txt"), HasSubstring(message));
  }
  CHECK_THROWS_WITH(read_class_list({"no-such-classes.txt"}), HasSubstring("no such file"));
}

TEST_CASE("The options select several tags, one or none") {
  const ClassList class_list{{"a"}, {"b"}, {"c"}, {"Still life"}};
  const auto select = [&](ClassifierOutputs outputs, const PredictOptions& options, std::vector<float> confidences) {
    const PredictionFilter filter = PredictionFilter::for_tags(options, class_list, outputs);
    return get_labels(filter.apply(filter.rank({{1, 4, 3, 2}, std::move(confidences)})).accepted);
  };
  const std::vector<float> low{0.05F, 0.4F, 0.3F, 0.1F}, high{0.1F, 0.6F, 0.9F, 0.5F};
  CHECK(select(classes, {}, low) == Labels{1});
  CHECK(select(classes, {.min_confidence = 0.5F}, low).empty());
  CHECK(select(single_label, {}, low).empty());
  CHECK(select(single_label, {.min_confidence = 0.2F}, low) == Labels{1});
  CHECK(select(multi_label, {}, low).empty());
  CHECK(select(multi_label, {}, high) == Labels{2, 1, 3});
  CHECK(select(multi_label, {.min_confidence = 0}, high) == Labels{1});
  CHECK(select(single_label, {.top_k = 3}, low) == Labels{1, 2, 3});
  CHECK(select(multi_label, {.min_confidence = 0.5F, .top_k = 2}, high) == Labels{2, 1});

  // Dropping the best class promotes another only in a forced choice.
  CHECK(select(classes, {.classes = {"c"}}, low).empty());
  CHECK(select(single_label, {.min_confidence = 0, .classes = {"a", "c"}}, low) == Labels{2});
  CHECK(select(multi_label, {.classes = {"a", "still_life"}}, high) == Labels{3});
  CHECK_THROWS_WITH(select(classes, {.classes = {"d"}}, low), HasSubstring("no class named d"));
  CHECK_THROWS_AS(select(classes, {.top_k = 0}, low), UsageError);
  CHECK_THROWS_AS(select(classes, {.min_confidence = NAN}, low), UsageError);
}

TEST_CASE("The stored candidates include every tag and the five best classes") {
  Random random(0, RngStreamId("candidates"));
  for (int trial = 0; trial < 50; ++trial) {
    const ClassList class_list(1 + random.uniform_int(20));
    const float threshold = static_cast<float>(1 + random.uniform_int(100)) / 100;
    ClassScores scores;
    Labels expected;
    for (int label = 0; label < std::ssize(class_list); ++label) {
      scores.confidences.push_back(static_cast<float>(random.uniform_int(101)) / 100);
      if (scores.confidences.back() >= threshold) expected.push_back(label);
    }
    scores.logits = scores.confidences;
    const PredictionFilter filter = PredictionFilter::for_tags({threshold}, class_list, multi_label);
    const ImagePrediction prediction = filter.apply(filter.rank(scores));
    CHECK(std::ranges::is_permutation(get_labels(prediction.accepted), expected));
    CHECK(std::ranges::is_sorted(prediction.accepted, std::greater(), &Detection::score));
    CHECK(expected.size() + prediction.rejected.size() ==
          std::max(expected.size(), std::min<size_t>(5, class_list.size())));
  }
}

TEST_CASE("Tag metrics score only the covered classes, and tied confidences share a precision") {
  TagEvaluator evaluator({2, -1, 0});
  evaluator.add({0}, {{.label = 0}, {.label = 1}}, {0.9F, 0.9F, 0});
  evaluator.add({}, {{.label = 0}}, {0.6F, 0, 0});
  evaluator.add({0}, {{.label = 0}, {.label = 2}}, {0.6F, 0, 0.7F});
  evaluator.add({0}, {}, {0.2F, 0, 0});
  const TagMetrics metrics = evaluator.finish();
  REQUIRE(metrics.classes.size() == 2);
  CHECK(metrics.classes[0].counts.precision() == Approx(2.0 / 3));
  CHECK(metrics.mean_ap() == Approx((1 + 2.0 / 3 + 3.0 / 4) / 3));
  CHECK(std::isnan(metrics.classes[1].counts.recall()));
  CHECK(metrics.sum_counts().precision() == 0.5);
  CHECK(metrics.sum_counts().recall() == Approx(2.0 / 3));
}

TEST_CASE_METHOD(TaggerFixture, "A tagging model gives its head's confidences for files and for decoded images") {
  const Predictor predictor(read_model(model), {}, recorder);
  CHECK(predictor.classes()[0].identifier == kHorseUri);
  const auto check = [&](size_t index, const ImagePrediction& prediction) {
    REQUIRE(prediction.accepted.size() == 2);
    for (const Detection& tag : prediction.accepted)
      CHECK(tag.score == Approx(expected_confidences[2 * index + tag.label]).margin(1e-3));
  };
  predictor.predict(dataset.samples, {.top_k = 2}, check, recorder);
  check(5, predictor.predict(std::vector{read_image(dataset.samples[5].file)}, {.top_k = 2}).at(0));
}

TEST_CASE_METHOD(TaggerFixture, "A tagging model resumes past an unreadable image, and keeps identifiers") {
  write_file(photos / "across/3.png", "<html>");
  PredictJob job{.model = model, .output = scratch / "a.csv", .top_k = 2};
  for (int repeat = 0; repeat < 2; ++repeat) job.images.add(photos);
  CHECK(predict(job, {}, recorder).image_count == 46);
  const std::string expected = read_file(job.output);
  CHECK(read_lines(job.output).size() == 1 + 2 * 46);
  CHECK(expected.starts_with("file,class,confidence,identifier\n"));
  CHECK_THAT(expected, HasSubstring(kHorseUri) && !HasSubstring("across/3.png"));

  const fs::path journal = scratch / ".a.csv.impasto/answers";
  fs::resize_file(journal, fs::file_size(journal) - 1);
  fs::remove(job.output);
  job.resume = true;
  CHECK(predict(job, {}, recorder).resumed_count == 30);
  CHECK((read_file(job.output) == expected));
  job.top_k = 1;
  CHECK_THROWS_WITH(predict(job, {}, recorder), HasSubstring("now: --top-k 1"));
}

TEST_CASE_METHOD(TaggerFixture, "A tagging model accepts its transformer at another path, but not other weights") {
  fs::rename(scratch / "run", scratch / "moved-run");
  const ModelFile file = read_model(scratch / "moved-run");
  fs::copy(backbone, scratch / "copy");
  Weights weights = read_weights(backbone / "model.safetensors");
  weights.tensors.begin()->second.data<float>()[0] += 1;
  write_safetensors(backbone / "model.safetensors", weights);
  CHECK_THROWS_WITH(Predictor(file, {}, recorder), HasSubstring("other weights"));
  CHECK_NOTHROW(Predictor(file, {}, recorder, scratch / "copy"));
}

TEST_CASE_METHOD(StripesAndSketches, "A network with presence logits abstains, and is evaluated on boxes as tags") {
  // With zero weights, the outputs are the biases.
  const auto make_model = [](ClassifierOutputs outputs, const std::vector<float>& biases) {
    Classifier network("resnet18", get_output_count(outputs, 2));
    network.initialize(0, Device::cpu);
    TensorMap tensors = network.state_dict();
    tensors["fc.weight"] = Tensor::zeros(tensors["fc.weight"].shape(), DType::f32, Device::cpu);
    tensors["fc.bias"] = Tensor::from_vector({network.class_count}, biases);
    network.load(tensors, Device::cpu);
    ModelFile file = TrainedClassifier::to_model_file(network, {"dog", "person"}, 32);
    write_classifier_outputs(outputs, file);
    return file;
  };
  RecordingObserver recorder;
  const float log3 = std::log(3.0F);
  const ImagePrediction prediction = Predictor(make_model(single_label, {0, log3, 0}), {}, recorder)
                                         .predict(std::vector{make_gradient_image()}, {})
                                         .at(0);
  CHECK(prediction.accepted.empty());
  CHECK(get_labels(prediction.rejected) == Labels{1, 0});
  CHECK(prediction.rejected[0].score == Approx(0.75 * 0.5));

  Dataset data = open_pictures(art);
  data.labels = Dataset::Labels::boxes;
  data.classes = {"cat", "Person"};
  data.samples[0].ground_truth = {{.label = 1}, {.label = 1}};
  data.samples[1].ground_truth = {{.label = 0}};
  const TrainedClassifier classifier(make_model(multi_label, {1, 0, log3, log3}), {});
  const ClassificationMetrics metrics = evaluate_classifier(classifier, data, recorder);
  CHECK_THAT(recorder.notes, HasSubstring("no class named cat"));
  CHECK((metrics.tags.image_count == 4 && metrics.image_count() == 1 && metrics.top1() == 0));
  CHECK((metrics.tags.sum_counts().precision() == 0.25 && metrics.tags.sum_counts().recall() == 1));
  CHECK(evaluate_classifier(classifier, data, recorder, {0.8F}).tags.sum_counts().recall() == 0);
}

}  // namespace impasto::test
