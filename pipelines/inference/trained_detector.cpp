#include "pipelines/inference/trained_detector.h"

#include <algorithm>

#include "data/image/image_file.h"
#include "pipelines/common/image_batch.h"
#include "pipelines/inference/batched_inference.h"

namespace impasto {
namespace {

int get_default_batch_size(Device device) { return device == Device::cpu ? 1 : 8; }

}  // namespace

Variable to_detector_input(const Detector& network, const FrozenBackbone* frozen_backbone, const Tensor& pixels,
                           DType precision) {
  return frozen_backbone != nullptr ? cast(frozen_backbone->encode(pixels), precision)
                                    : network.preprocessing.to_input(pixels, precision);
}

TrainedDetector::TrainedDetector(const ModelFile& file, const Runtime& runtime, float score_threshold,
                                 Observer* observer, const std::string& backbone)
    : batch_size(get_default_batch_size(runtime.device)),
      runtime_(runtime),
      classes_(file.require_kind("detector").get_names("classes")),
      category_ids_(read_category_ids(file)),
      resize_policy_(read_resize_policy(file)),
      score_threshold_(score_threshold),
      owned_network_(load_detector_network(file, runtime.device)),
      network_(owned_network_.get()) {
  require<UsageError>(backbone.empty() || has_frozen_backbone(file), "{} contains its backbone; remove --backbone",
                      file.origin());
  if (!has_frozen_backbone(file)) return;
  Observer silent;
  frozen_backbone_ = std::make_shared<FrozenBackbone>(
      open_referenced_backbone(file, backbone, observer != nullptr ? *observer : silent), runtime);
}

TrainedDetector::TrainedDetector(const Detector& network, const Dataset& data, const ResizePolicy& resize_policy,
                                 const Runtime& runtime, float score_threshold,
                                 std::shared_ptr<FrozenBackbone> frozen_backbone)
    : batch_size(get_default_batch_size(runtime.device)),
      runtime_(runtime),
      classes_(data.classes),
      category_ids_(data.category_ids),
      resize_policy_(resize_policy),
      score_threshold_(score_threshold),
      network_(&network),
      frozen_backbone_(std::move(frozen_backbone)) {
  require(std::ssize(classes_) == network.options.class_count && category_ids_.size() == classes_.size(),
          "TrainedDetector: got {} class names and {} category ids, expected {} of each", classes_.size(),
          category_ids_.size(), network.options.class_count);
}

void TrainedDetector::enable_token_cache(Observer& observer) {
  if (frozen_backbone_) frozen_backbone_->enable_cache(TokenCache::Settings::read_environment(0), observer);
}

std::vector<int64_t> TrainedDetector::get_category_ids(const Dataset& data) const {
  std::vector<int64_t> ids = category_ids_;
  for (size_t label = 0; label < data.category_ids.size(); ++label) {
    const auto match = std::ranges::find(classes_, data.classes[label]);
    if (match != classes_.end()) ids[match - classes_.begin()] = data.category_ids[label];
  }
  return ids;
}

TrainedDetector::Input TrainedDetector::read_input(const fs::path& file) const {
  Input input;
  if (uses_host_tokens()) {
    input.original = read_image_size(file);
    input.tokens = frozen_backbone_->read_tokens(file, resize_policy_.get_resized_size(input.original));
  } else {
    input.decoded = read_image(file, [&](Size size) { return resize_policy_.get_decode_size(input.original = size); });
  }
  return input;
}

kernels::Detections TrainedDetector::run_network(const std::vector<Input>& inputs) const {
  // Pads a partial batch with its last image, since each new shape needs a new plan for every convolution.
  const int image_count = static_cast<int>(inputs.size()), padded_batch_size = image_count == 1 ? 1 : batch_size;
  const Size padded_size = resize_policy_.get_padded_size(resize_policy_.get_resized_size(inputs.front().original));
  const Tensor pixels = uses_host_tokens() ? Tensor() : make_empty_image_batch(padded_batch_size, padded_size);
  std::vector<Tensor> tokens;
  std::vector<float> sizes;
  for (int index = 0; index < padded_batch_size; ++index) {
    const Input& input = inputs[std::min(index, image_count - 1)];
    const Size resized = resize_policy_.get_resized_size(input.original);
    if (pixels) copy_to_padded_batch(pixels, index, input.decoded, resized, network_->preprocessing);
    tokens.push_back(input.tokens);
    sizes.insert(sizes.end(), {static_cast<float>(resized.height), static_cast<float>(resized.width)});
  }

  const NoGradScope no_grad;
  const auto lock = runtime_.lock_device();
  const Variable input =
      pixels ? to_detector_input(*network_, frozen_backbone_.get(), pixels.to(runtime_.device), runtime_.precision)
             : frozen_backbone_->make_token_batch(tokens, std::vector<uint8_t>(tokens.size()), padded_size);
  const auto [boxes, scores, labels] =
      network_->detect(input, Tensor::from_vector({padded_batch_size, 2}, sizes, runtime_.device), score_threshold_);
  return {boxes.to(Device::cpu), scores.to(Device::cpu), labels.to(Device::cpu)};
}

std::vector<std::vector<Detection>> TrainedDetector::detect(const std::vector<Input>& inputs) const {
  require(!network_->is_training(), "TrainedDetector: the network is in training mode; call eval() first");
  const kernels::Detections output = run_network(inputs);
  const std::vector<float> corners = output.boxes.to_floats(), scores = output.scores.to_floats();
  const std::vector<int32_t> labels = output.labels.to_vector<int32_t>();

  const size_t capacity = output.labels.size(1);
  std::vector<std::vector<Detection>> detections(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Size original = inputs[index].original, resized = resize_policy_.get_resized_size(original);
    const auto scale_x = [&](size_t i) {
      return static_cast<float>(double{corners[i]} * original.width / resized.width);
    };
    const auto scale_y = [&](size_t i) {
      return static_cast<float>(double{corners[i]} * original.height / resized.height);
    };
    for (size_t i = index * capacity; i < (index + 1) * capacity && labels[i] > 0; ++i) {
      detections[index].push_back(
          {{scale_x(4 * i), scale_y(4 * i + 1), scale_x(4 * i + 2), scale_y(4 * i + 3)}, labels[i] - 1, scores[i]});
    }
  }
  return detections;
}

std::vector<Detection> TrainedDetector::detect(const fs::path& file) const {
  return detect(std::vector{read_input(file)}).front();
}

std::vector<Detection> TrainedDetector::detect(const Image& image) const {
  Input input{image.size(), resize(image, resize_policy_.get_decode_size(image.size()))};
  if (uses_host_tokens()) input.tokens = frozen_backbone_->compute_tokens(input.decoded);
  return detect(std::vector{input}).front();
}

void TrainedDetector::predict(std::span<const Sample> samples,
                              const std::function<void(size_t, const std::vector<Detection>&)>& on_result,
                              Observer& observer) const {
  const BatchedInference<Input, std::vector<Detection>> inference{
      .task = "detecting",
      .batch_size = batch_size,
      .read = [&](const Sample& sample) { return read_input(sample.file); },
      .infer = [&](const std::vector<Input>& inputs) { return detect(inputs); },
      .get_padded_size =
          [&](const Sample& sample) {
            return resize_policy_.get_padded_size(resize_policy_.get_resized_size(read_image_size(sample.file)));
          }};
  inference.run(samples, on_result, observer);
}

}  // namespace impasto
