#include <nlohmann/json.hpp>

#include "autograd/ops.h"
#include "pipelines/common/model_source.h"
#include "pipelines/inference/embedders.h"
#include "pipelines/trained_classifier.h"
#include "tests/oracle/probe.h"

namespace impasto::test {
namespace {

Observer silent_observer;

std::vector<std::string> read_strings(const Weights& input, const std::string& key) {
  return nlohmann::json::parse(input.metadata.at(key));
}

/// Downloads the files, and returns the path of their directory as bytes.
TensorMap locate_model(const Weights& input) {
  const ModelSource source(input.metadata.at("model"), silent_observer);
  std::string directory;
  for (const std::string& file : read_strings(input, "files")) directory = source.get_file(file).parent_path();
  return {{"directory",
           Tensor::from_vector<uint8_t>({static_cast<int>(directory.size())}, {directory.begin(), directory.end()})}};
}

Runtime read_runtime(const Weights& input) {
  return Runtime::choose("cpu", input.metadata.contains("precision") ? input.metadata.at("precision") : "fp32");
}

TensorMap embed_files(const Weights& input) {
  const ImageEmbedder embedder(input.metadata.at("model"), read_runtime(input), silent_observer);
  std::vector<Sample> samples;
  for (const std::string& file : read_strings(input, "files")) samples.push_back({file});
  std::vector<float> rows;
  embedder.embed_files(
      samples, [&](size_t, const std::vector<float>& row) { rows.append_range(row); }, silent_observer);
  return {{"embeddings", Tensor::from_vector({static_cast<int>(samples.size()), embedder.width()}, rows)}};
}

TensorMap embed_texts(const Weights& input) {
  const TextEmbedder embedder(input.metadata.at("model"), read_runtime(input), silent_observer);
  return {{"ids", embedder.tokenize(read_strings(input, "tokenized"))},
          {"embeddings", embedder.embed(read_strings(input, "embedded"))},
          {"logit", Tensor::from_vector<float>({2}, {embedder.logit_scale(), embedder.logit_bias()})}};
}

/// Returns the embeddings, and the gradients of their inner product with the input "cotangent".
TensorMap backpropagate(Module& network, const Weights& input, const std::function<Variable()>& embed) {
  Tensor embeddings;
  TensorMap results = compute_losses_and_gradients(network, {{network.parameters()}}, [&]() -> Losses {
    const Variable output = embed();
    embeddings = output.value();
    return {{"inner_product", sum(output * input.tensors.at("cotangent"))}};
  });
  results["embeddings"] = embeddings;
  return results;
}

TensorMap compute_image_gradients(const Weights& input) {
  Pretrained pretrained(input.metadata.at("model"), silent_observer);
  Module parent;
  Backbone& backbone = add_backbone(parent, "", pretrained);
  backbone.load(std::move(pretrained.tensors), Device::cpu);
  return backpropagate(backbone, input, [&] { return backbone.embed(input.tensors.at("images"), {}); });
}

TensorMap compute_text_gradients(const Weights& input) {
  const ModelSource source(input.metadata.at("model"), silent_observer);
  Module parent;
  auto& network =
      parent.add<TextTransformer>("text_model", TextTransformerConfig::parse(source.read_config("config.json")));
  parent.load(
      read_weights(source.get_weights_file(), [](const std::string& key) { return key.starts_with("text_model."); })
          .tensors,
      Device::cpu);
  return backpropagate(parent, input, [&] { return network(read_as(input, "ids", DType::i32)); });
}

TensorMap write_classifier(const Weights& input) {
  const Pretrained pretrained(input.metadata.at("model"), silent_observer);
  Classifier classifier(pretrained, 2);
  pretrained.load_or_initialize(classifier, 0, Device::cpu);
  TrainedClassifier::to_model_file(classifier, {"dog", "cat"}, std::stoi(input.metadata.at("size")))
      .write(input.metadata.at("file"));
  return {};
}

const ProbeRegistration registrations[]{{"locate-model", locate_model},
                                        {"embed-files", embed_files},
                                        {"embed-texts", embed_texts},
                                        {"image-tower-gradients", compute_image_gradients},
                                        {"text-tower-gradients", compute_text_gradients},
                                        {"transformer-classifier", write_classifier}};

}  // namespace
}  // namespace impasto::test
