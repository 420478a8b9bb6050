// Writes model files as the pipelines do, and computes Impasto's outputs from such files.
#include "pipelines/inference/trained_detector.h"
#include "pipelines/stylization/stylizer.h"
#include "pipelines/trained_classifier.h"
#include "tests/oracle/probe.h"

namespace impasto::test {
namespace {

template <class Network>
const Network& initialize_network(Network&& network) {
  network.initialize(1, Device::cpu);
  return network;
}

ModelFile make_model_file(const std::string& kind, const std::string& architecture, int size) {
  const std::vector<std::string> classes{"dog", "é", "\"2\""};
  if (kind == "classifier")
    return TrainedClassifier::to_model_file(initialize_network(Classifier(architecture, 3)), classes, size);
  if (architecture == "johnson") return Stylizer::to_model_file(initialize_network(TransformNet(8)));
  if (kind == "stylizer") return Stylizer::to_model_file(initialize_network(AdaIn(architecture)), size);
  const DetectorOptions options{.architecture = architecture,
                                .class_count = 3,
                                .pyramid_width = 32,
                                .head_width = 48,
                                .min_anchor_size = 16,
                                .proposal_count = 60,
                                .max_detection_count = 20};
  return make_detector_file(initialize_network(FasterRcnn(options)), {.classes = classes, .category_ids = {1, 2, 7}},
                            {size, 2 * size});
}

TensorMap write_file(const Weights& input) {
  const auto& metadata = input.metadata;
  make_model_file(metadata.at("kind"), metadata.at("architecture"), std::stoi(metadata.at("size")))
      .write(metadata.at("file"));
  return {};
}

TensorMap classify(const Weights& input) {
  const TrainedClassifier classifier(ModelFile::read(input.metadata.at("file")), {});
  return {{"logits", classifier.compute_logits(read_as(input, "pictures", DType::u8))}};
}

TensorMap stylize(const Weights& input) {
  const Stylizer stylizer(fs::path(input.metadata.at("file")), {});
  const auto read_images = [&](const char* name) {
    return stylizer.preprocessing().to_input(read_as(input, name, DType::u8), DType::f32);
  };
  return {{"stylized", stylizer.forward(read_images("content"), read_images("style")).value()}};
}

TensorMap detect(const Weights& input) {
  const TrainedDetector detector(ModelFile::read(input.metadata.at("file")), {});
  std::vector<float> rows;
  for (const auto& [box, label, score] : detector.detect(fs::path(input.metadata.at("picture"))))
    rows.insert(rows.end(), {box.left, box.top, box.right, box.bottom, static_cast<float>(label), score});
  return {{"detections", Tensor::from_vector({static_cast<int>(rows.size() / 6), 6}, rows)}};
}

const ProbeRegistration registrations[]{
    {"new-file", write_file}, {"file-logits", classify}, {"file-stylized", stylize}, {"file-detections", detect}};

}  // namespace
}  // namespace impasto::test
