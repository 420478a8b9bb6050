#include "pipelines/export.h"

#include "base/directory_walk.h"
#include "base/text.h"
#include "pipelines/inference/tagging_model.h"
#include "pipelines/onnx/detector_export.h"
#include "pipelines/onnx/tagging_head.h"
#include "pipelines/onnx/tracer.h"
#include "pipelines/stylization/stylizer.h"
#include "pipelines/trained_classifier.h"

namespace impasto {
namespace {

constexpr const char* kColorFormat = "RGB from 0 to 1";

std::string add_channel_constant(OnnxGraph& graph, const float (&values)[3]) {
  return graph.add_constant(Tensor::from_vector<float>({3, 1, 1}, {values, values + 3}));
}

/// Adds a graph input of RGB values in [0, 1], and returns its normalized value.
std::string add_image_input(OnnxGraph& graph, const std::string& name, const std::vector<OnnxGraph::Dimension>& shape,
                            const Preprocessing& preprocessing) {
  const std::string centered =
      graph.add_node("Sub", {graph.add_input(name, shape), add_channel_constant(graph, preprocessing.scale.mean)});
  return graph.add_node("Div", {centered, add_channel_constant(graph, preprocessing.scale.stddev)});
}

std::string add_denormalization(OnnxGraph& graph, std::string value, const Preprocessing& preprocessing) {
  value = graph.add_node("Mul", {value, add_channel_constant(graph, preprocessing.scale.stddev)});
  value = graph.add_node("Add", {value, add_channel_constant(graph, preprocessing.scale.mean)});
  return graph.add_node("Clip", {value, graph.add_scalar(0), graph.add_scalar(1)});
}

/// `confidences` is empty for a network that cannot abstain.
struct ClassifierValues {
  std::string logits, confidences;
};

ClassifierValues add_network(OnnxGraph& graph, const TrainedClassifier& classifier, const std::string& outputs) {
  if (classifier.outputs() == ClassifierOutputs::classes) return {outputs};
  const auto add_columns = [&](int64_t start, int64_t end) {
    return graph.add_node("Slice",
                          {outputs, graph.add_integers({start}), graph.add_integers({end}), graph.add_integers({1})});
  };
  const int64_t class_count = std::ssize(classifier.classes());
  const std::string logits = add_columns(0, class_count);
  const std::string presence = graph.add_node("Sigmoid", {add_columns(class_count, classifier.network().class_count)});
  if (classifier.outputs() == ClassifierOutputs::multi_label) return {logits, presence};
  return {logits, graph.add_node("Mul", {graph.add_node("Softmax", {logits}), presence})};
}

std::string describe_resizing(const ImageProcessor& processor) {
  const auto [width, height] = processor.resized_size;
  const char* filter = processor.interpolation == Interpolation::bicubic ? "bicubic" : "bilinear";
  if (processor.keeps_aspect_ratio) return fmt::format("{} resize to a short edge of {}, center crop", filter, width);
  if (processor.resized_size == Size{processor.size, processor.size}) return fmt::format("{} squash", filter);
  return fmt::format("{} resize to {}x{}, center crop", filter, width, height);
}

void export_classifier(const ModelFile& file, const fs::path& output, const std::string& backbone) {
  const TrainedClassifier classifier(file, {}, nullptr, backbone);
  const TaggingModel* tagger = classifier.tagging_model();
  if (tagger != nullptr) tagger->embedder.backbone();  // Loads the weights, which must not be traced.
  const int size = classifier.size(), class_count = static_cast<int>(classifier.classes().size());
  OnnxGraph graph("classifier");
  OnnxTracer tracer(graph);
  const Preprocessing& preprocessing =
      tagger != nullptr ? tagger->embedder.config().preprocessing : classifier.network().preprocessing;
  const Tensor images =
      tracer.make_placeholder(add_image_input(graph, "pictures", {"batch", 3, size, size}, preprocessing), size);
  ClassifierValues values;
  if (tagger != nullptr) {
    const std::string embeddings = tracer.get_value_name(tagger->embedder.backbone().embed(images, {}).value());
    const auto [logits, confidences] = add_tagging_head(graph, tagger->head, embeddings);
    values = {logits, confidences};
  } else {
    values = add_network(graph, classifier, tracer.get_value_name(classifier.network()(images).value()));
  }
  graph.add_output("logits", values.logits, {"batch", class_count});
  graph.add_output("probabilities", graph.add_node("Softmax", {values.logits}), {"batch", class_count});
  if (!values.confidences.empty()) {
    graph.add_output("confidences", values.confidences, {"batch", class_count});
    graph.add_metadata("min_confidence", fmt::format("{}", kDefaultMinTagConfidence));
  }

  for (const char* key : {"kind", "architecture", "classes", "size", "class_identifiers"}) {
    if (file.has_metadata(key)) graph.add_metadata(key, file.get_text(key));
  }
  const std::string resizing = tagger != nullptr ? describe_resizing(tagger->embedder.image_processor()) : "squash";
  graph.add_metadata("preprocessing", fmt::format("{}, {}", resizing, kColorFormat));
  graph.write(output);
}

void export_detector(const ModelFile& file, const fs::path& output, const std::string& backbone) {
  const int size = get_exported_detector_size(file);
  OnnxGraph graph("detector");
  Observer observer;
  add_detector_graph(graph, add_image_input(graph, "pictures", {1, 3, size, size}, Preprocessing::read(file)), file,
                     backbone, observer);
  for (const char* key : {"kind", "architecture", "classes", "size", "max_size", "class_identifiers"}) {
    if (file.has_metadata(key)) graph.add_metadata(key, file.get_text(key));
  }
  const bool keeps_aspect_ratio = Preprocessing::read(file).resize_mode == ResizeMode::short_edge;
  graph.add_metadata("preprocessing",
                     fmt::format("{}, {}", keeps_aspect_ratio ? "resize, pad" : "squash, pad", kColorFormat));
  graph.write(output);
}

void export_stylizer(const Stylizer& stylizer, const fs::path& output) {
  constexpr int kTraceSize = 32;  // The graph does not depend on this size.
  const size_t net_count = stylizer.johnson_styles().samples.size();
  require<UsageError>(net_count <= 1, "an ONNX file holds one Johnson net, got {}; export each file separately",
                      net_count);
  const std::vector<OnnxGraph::Dimension> shape{"batch", 3, "height", "width"};
  OnnxGraph graph("stylizer");
  OnnxTracer tracer(graph);
  const std::string content = add_image_input(graph, "content", shape, stylizer.preprocessing());
  Tensor styles;
  if (net_count == 0) {
    styles = tracer.make_placeholder(
        add_image_input(graph, "style", {"styles", 3, "style_height", "style_width"}, stylizer.preprocessing()),
        kTraceSize);
    graph.add_metadata("style_size", std::to_string(stylizer.style_size()));
  }
  const std::string uncropped =
      tracer.get_value_name(stylizer.forward(tracer.make_placeholder(content, kTraceSize), styles).value());
  const std::string cropped =
      graph.add_node("Slice", {uncropped, graph.add_integers({0, 0, 0, 0}), graph.add_node("Shape", {content})});
  graph.add_output("stylized", add_denormalization(graph, cropped, stylizer.preprocessing()), shape);

  graph.add_metadata("kind", "stylizer");
  graph.add_metadata("smallest_side", std::to_string(stylizer.min_size()));
  graph.add_metadata("preprocessing", kColorFormat);
  graph.write(output);
}

}  // namespace

void export_onnx(const fs::path& model, const fs::path& output, bool overwrite, const std::string& backbone) {
  require<UsageError>(get_extension(output) == ".onnx", "cannot write {}: the name must end in .onnx", output.string());
  require<UsageError>(!path_exists(model) || !path_exists(output) || !fs::equivalent(model, output),
                      "{} is both an input and the output", output.string());
  require<UsageError>(overwrite || !path_exists(output),
                      "{} exists; choose another name, or replace it by adding --overwrite", output.string());
  const fs::path path = fs::is_directory(model) ? model / kModelFileName : model;
  Weights weights = path_exists(path) ? read_weights(path) : Weights();
  if (!weights.metadata.contains("impasto_format")) return export_stylizer({model, {}}, output);

  const ModelFile file(std::move(weights), path);
  if (file.kind() == "detector") return export_detector(file, output, backbone);
  file.kind() == "stylizer" ? export_stylizer({file, {}}, output) : export_classifier(file, output, backbone);
}

}  // namespace impasto
