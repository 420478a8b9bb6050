#include "pipelines/trained_classifier.h"

#include <algorithm>
#include <numeric>

#include "autograd/ops.h"
#include "base/parallel.h"
#include "data/image/image_file.h"
#include "data/image/resize_policy.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/inference/batched_inference.h"
#include "pipelines/inference/prediction_writer.h"
#include "pipelines/inference/tagging_model.h"

namespace impasto {
namespace {

int get_batch_size(Device device) { return device == Device::cpu ? 4 : 32; }

std::unique_ptr<Classifier> load_network(const ModelFile& file, int output_count, Device device) {
  auto network = std::make_unique<Classifier>(BackboneConfig::read(file), output_count);
  network->preprocessing = Preprocessing::read(file, ResizeMode::square);
  file.load_into(*network, device);
  return network;
}

/// Ranks exchange an image's scores as one vector.
std::vector<float> pack_scores(const Tensor& logits, const Tensor& confidences, int row) {
  std::vector<float> values = logits.slice(row, 1).to_floats();
  values.append_range(confidences.slice(row, 1).to_floats());
  return values;
}

ClassScores unpack_scores(const std::vector<float>& values, std::string_view image_name) {
  require_finite(std::reduce(values.begin(), values.end(), 0.0), image_name);
  const auto middle = values.begin() + std::ssize(values) / 2;
  return {{values.begin(), middle}, {middle, values.end()}};
}

}  // namespace

TrainedClassifier::TrainedClassifier(const ModelFile& file, const Runtime& runtime, Observer* observer,
                                     const std::string& backbone)
    : runtime_(runtime),
      classes_(file.require_kind("classifier").get_names("classes")),
      size_(static_cast<int>(file.get_integer("size", 1, 1 << 12))) {
  if (TaggingHead::is_stored_in(file)) {
    Observer silent_observer;
    tagging_model_ = std::make_shared<TaggingModel>(
        TaggingModel::read(file, runtime, observer != nullptr ? *observer : silent_observer, backbone));
    outputs_ = tagging_model_->head.is_multi_label() ? ClassifierOutputs::multi_label : ClassifierOutputs::single_label;
  } else {
    require<UsageError>(backbone.empty(), "--backbone has no effect, since {} contains its backbone", file.origin());
    outputs_ = read_classifier_outputs(file);
    owned_network_ = load_network(file, get_output_count(outputs_, static_cast<int>(classes_.size())), runtime.device);
    network_ = owned_network_.get();
  }
}

TrainedClassifier::TrainedClassifier(const Classifier& network, std::vector<std::string> classes, int size,
                                     const Runtime& runtime)
    : runtime_(runtime), classes_(std::move(classes)), size_(size), network_(&network) {
  require(std::ssize(classes_) == network.class_count, "TrainedClassifier: got {} class names, expected {}",
          classes_.size(), network.class_count);
}

ModelFile TrainedClassifier::to_model_file(const Classifier& network, const std::vector<std::string>& classes,
                                           int size) {
  ModelFile file("classifier", network.state_dict());
  network.config.write(file);
  network.preprocessing.write(file);
  return file.set_names("classes", classes).set_integer("size", size);
}

const Classifier& TrainedClassifier::network() const {
  require(network_ != nullptr, "TrainedClassifier: the model is a tagging head, expected a whole network");
  return *network_;
}

Tensor TrainedClassifier::run_network(const Tensor& pixels) const {
  require(!network_->is_training(), "TrainedClassifier: the network is in training mode; call eval() first");
  const NoGradScope no_grad;
  const auto lock = runtime_.lock_device();
  const Tensor images = network_->preprocessing.to_input(pixels.to(runtime_.device), runtime_.precision);
  return (*network_)(images).value().to(Device::cpu);
}

Tensor TrainedClassifier::compute_logits(const Tensor& pixels) const {
  if (!tagging_model_) return narrow(run_network(pixels), 1, 0, static_cast<int>(classes_.size())).value();
  const auto lock = runtime_.lock_device();
  return tagging_model_->head(tagging_model_->embedder.embed(pixels)).logits;
}

std::vector<std::vector<float>> TrainedClassifier::infer_batch(const std::vector<Image>& images) const {
  const int class_count = static_cast<int>(classes_.size());
  const Variable outputs = run_network(make_padded_image_batch(images, get_batch_size(runtime_.device)));
  const Variable logits = narrow(outputs, 1, 0, class_count);
  Variable confidences = softmax(logits);
  if (outputs_ != ClassifierOutputs::classes) {
    const Variable presence = sigmoid(slice(outputs, 1, class_count, network_->class_count));
    confidences = outputs_ == ClassifierOutputs::single_label ? confidences * presence : presence;
  }
  std::vector<std::vector<float>> rows(images.size());
  for (int row = 0; row < std::ssize(rows); ++row) rows[row] = pack_scores(logits.value(), confidences.value(), row);
  return rows;
}

/// One image at a time, so that its scores do not depend on the others in a batch.
std::vector<float> TrainedClassifier::apply_head(const std::vector<float>& embedding) const {
  const TaggingHead::Output output =
      tagging_model_->head(Tensor::from_vector({1, static_cast<int>(embedding.size())}, embedding));
  return pack_scores(output.logits, output.confidences, 0);
}

void TrainedClassifier::compute_scores(std::span<const Sample> samples,
                                       const std::function<void(size_t, const ClassScores&)>& on_result,
                                       Observer& observer) const {
  const auto on_values = [&](size_t index, const std::vector<float>& values) {
    on_result(index, unpack_scores(values, get_display_name(samples[index])));
  };
  if (tagging_model_) {
    return tagging_model_->embedder.embed_files(
        samples, [&](size_t index, const std::vector<float>& embedding) { on_values(index, apply_head(embedding)); },
        observer);
  }
  const BatchedInference<Image, std::vector<float>> inference{
      .task = "predicting",
      .batch_size = get_batch_size(runtime_.device),
      .read = [&](const Sample& sample) { return read_image(sample.file, resize_to_square(size_)); },
      .infer = [&](const std::vector<Image>& images) { return infer_batch(images); }};
  inference.run(samples, on_values, observer);
}

std::vector<ClassScores> TrainedClassifier::compute_scores(std::span<const Image> images) const {
  std::vector<ClassScores> scores(images.size());
  if (images.empty()) return scores;
  const auto store = [&](int64_t index, const std::vector<float>& values) {
    scores[index] = unpack_scores(values, fmt::format("image {}", index));
  };
  if (tagging_model_) {
    const Tensor embeddings = tagging_model_->embedder.embed_images(images);
    for (int index = 0; index < std::ssize(images); ++index)
      store(index, apply_head(embeddings.slice(index, 1).to_floats()));
    return scores;
  }
  const int64_t batch_size = get_batch_size(runtime_.device);
  parallel_for((std::ssize(images) + batch_size - 1) / batch_size, [&](int64_t batch) {
    int64_t index = batch * batch_size;
    std::vector<Image> resized;
    for (const Image& image : images.subspan(index, std::min(batch_size, std::ssize(images) - index)))
      resized.push_back(resize(image, {size_, size_}));
    for (const std::vector<float>& values : infer_batch(resized)) store(index++, values);
  });
  return scores;
}

void TrainedClassifier::predict(std::span<const Sample> samples,
                                const std::function<void(const Sample&, Prediction)>& on_result,
                                Observer& observer) const {
  compute_scores(
      samples, [&](size_t index, const ClassScores& scores) { on_result(samples[index], choose_class(scores)); },
      observer);
}

Prediction choose_class(const ClassScores& scores) {
  const auto label = std::ranges::max_element(scores.logits) - scores.logits.begin();
  return {static_cast<int>(label), scores.confidences.at(label)};
}

}  // namespace impasto
