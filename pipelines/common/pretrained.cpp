#include "pipelines/common/pretrained.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "models/transformer/vision_transformer.h"
#include "nn/serialization/mapped_weights.h"
#include "nn/serialization/model_file.h"
#include "pipelines/common/model_source.h"

namespace impasto {
namespace {

/// Whether `key` belongs to a task's head, or is otherwise known not to affect a backbone's output.
bool is_ignorable(std::string_view key) {
  constexpr std::array kPrefixes{"fc.", "fc8.", "classifier.", "head.", "pre_logits.", "embeddings.mask_token"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return key.starts_with(prefix); }) ||
         key.ends_with(".num_batches_tracked") || key.ends_with(".position_ids");
}

/// Returns `key` as VisionTransformer names it. In transformers, the prefix depends on the class that was saved.
std::string to_backbone_key(const std::string& key, const JsonConfig& config) {
  constexpr std::string_view kDinov2Prefix = "dinov2.";
  if (key.starts_with(kDinov2Prefix)) return key.substr(kDinov2Prefix.size());
  const bool lacks_prefix =
      config.get_string("model_type") == "siglip_vision_model" && !key.starts_with(kSiglipVisionPrefix);
  return lacks_prefix ? std::string(kSiglipVisionPrefix) + key : key;
}

JsonConfig read_processor_config(const ModelSource& source) {
  if (auto config = source.find_config("preprocessor_config.json")) return *config;
  // Since version 5, transformers saves a model's image processor in this file.
  const std::optional<JsonConfig> combined = source.find_config("processor_config.json");
  if (combined && combined->has("image_processor")) return combined->get_object("image_processor");
  return source.read_config("preprocessor_config.json");  // Throws the error for a missing file.
}

void read_transformer_config(Pretrained& pretrained, const ModelSource& source, const JsonConfig& config) {
  pretrained.architecture = get_transformer_architecture(config);
  VisionTransformerConfig::parse(config);  // Rejects an unsupported model before its weights are downloaded.
  pretrained.transformer_config = config;
  const JsonConfig processor_config = read_processor_config(source);
  pretrained.image_processor = ImageProcessor::parse(processor_config, pretrained.architecture);
  pretrained.preprocessing = parse_normalization(processor_config, pretrained.architecture);
}

void read_transformer_tensors(Pretrained& pretrained, Pretrained::Loading loading) {
  const auto is_in_image_tower = [](const std::string& key) {
    return !key.starts_with("text_model.") && !key.starts_with("logit_");
  };
  const TensorMap tensors = loading == Pretrained::Loading::deferred
                                ? map_weights(pretrained.weights_file, is_in_image_tower)
                                : read_weights(pretrained.weights_file, is_in_image_tower).tensors;
  for (const auto& [key, tensor] : tensors)
    pretrained.tensors[to_backbone_key(key, *pretrained.transformer_config)] = tensor;
  require(!pretrained.tensors.empty(), "{} has no tensors of an image tower", pretrained.name);
}

/// timm's config.json can describe a variant that has the plain network's tensors, such as resnetblur50.
void apply_timm_config(Pretrained& pretrained, const JsonConfig& config) {
  config.require_value(config.get_string("architecture") == pretrained.architecture, "architecture",
                       fmt::format("{}; its variants are not supported", pretrained.architecture));
  for (const std::string& key : config.get_object("model_args").get_keys())
    config.require_value(key == "num_classes" || key.starts_with("drop_"), "model_args",
                         "none that change the network");
  const JsonConfig settings = config.has("pretrained_cfg") ? config.get_object("pretrained_cfg") : config;
  kernels::PixelScale scale = pretrained.preprocessing.scale;
  std::ranges::copy(settings.get_rgb("mean", {scale.mean, scale.mean + 3}), scale.mean);
  std::ranges::copy(settings.get_rgb("std", {scale.stddev, scale.stddev + 3}), scale.stddev);
  pretrained.preprocessing = Preprocessing::from_scale(scale);
}

/// Reads an Impasto model file, or weights whose keys identify a convolutional network.
void read_weights_file(Pretrained& pretrained, Weights weights, const std::optional<JsonConfig>& config) {
  pretrained.tensors = weights.tensors;
  const std::string architecture = infer_architecture(pretrained.tensors);
  BackboneConfig& backbone_config = pretrained;
  if (weights.metadata.contains(kFormatVersionKey)) {
    const ModelFile file(std::move(weights), pretrained.name);
    backbone_config = BackboneConfig::read(file);
    if (pretrained.is_transformer())
      pretrained.image_processor = {.size = static_cast<int>(file.get_integer("size", 1, 1 << 12))};
    return;
  }
  backbone_config = BackboneConfig(architecture);
  require(!pretrained.is_transformer(),
          "{} has the weights of {}, but no config.json; expected a directory with model.safetensors, config.json and "
          "preprocessor_config.json",
          pretrained.name, architecture);
  if (config && config->has("architecture")) apply_timm_config(pretrained, *config);
}

void require_supported_variant(const Pretrained& pretrained) {
  Module parent;
  add_backbone(parent, "", pretrained);
  with_error_context(pretrained.name, [&] {
    require_all_tensors_used(parent, pretrained.architecture, pretrained.tensors,
                             get_backbone_prefix(pretrained.tensors));
  });
}

void load_or_initialize_module(const Pretrained& pretrained, Module& module, uint32_t seed, Device device) {
  if (pretrained.tensors.empty()) return module.initialize(seed, device);
  with_error_context(pretrained.name, [&] { module.load(pretrained.tensors, device); });
}

}  // namespace

std::string get_backbone_prefix(const TensorMap& tensors) {
  const bool is_detector =
      std::ranges::any_of(tensors, [](const auto& named) { return named.first.starts_with(kDetectorBackbonePrefix); });
  return is_detector ? std::string(kDetectorBackbonePrefix) : "";
}

void require_all_tensors_used(const Module& module, const std::string& description, const TensorMap& tensors,
                              const std::string& prefix) {
  const std::set<std::string> used_keys(std::from_range, module.get_state_dict_keys());
  std::vector<std::string> unused_keys;
  for (const auto& [key, tensor] : tensors) {
    if (!key.starts_with(prefix)) continue;
    const std::string module_key = key.substr(prefix.size());
    if (!used_keys.contains(module_key) && !is_ignorable(module_key)) unused_keys.push_back(key);
  }
  require(unused_keys.empty(), "unsupported variant of the network: a {} would not use {} of its tensors ({})",
          description, unused_keys.size(), join_truncated(unused_keys, 3));
}

Pretrained::Pretrained(const std::string& name, Observer& observer, Loading loading) : name(name) {
  constexpr std::string_view kRandomPrefix = "random:";
  if (name.starts_with(kRandomPrefix)) {
    BackboneConfig::operator=(BackboneConfig(name.substr(kRandomPrefix.size())));
    if (is_transformer()) image_processor.emplace();
    return;
  }
  const ModelSource source(name, observer);
  // The default convolutional weights are torchvision's, so a cache that has only those suffices.
  const BackboneInfo* info = source.find_default_info();
  const bool needs_config = info == nullptr || !info->transformer_config.empty();
  const std::optional<JsonConfig> config = needs_config ? source.find_config("config.json") : std::nullopt;
  if (config && config->has("model_type") && !config->has("architecture")) {
    read_transformer_config(*this, source, *config);
    weights_file = source.get_weights_file();
    if (loading == Loading::deferred) return;
    read_transformer_tensors(*this, loading);
  } else {
    weights_file = source.get_weights_file();
    read_weights_file(*this, read_weights(weights_file), config);
  }
  require_supported_variant(*this);
}

TensorMap Pretrained::take_tensors() {
  if (tensors.empty() && !weights_file.empty()) read_transformer_tensors(*this, Loading::deferred);
  require_supported_variant(*this);
  return std::exchange(tensors, {});
}

void Pretrained::load_or_initialize(Classifier& classifier, uint32_t seed, Device device) const {
  classifier.head.initialize(seed, device);
  load_or_initialize_module(*this, classifier.backbone, seed, device);
}

void Pretrained::load_or_initialize(Module& module, uint32_t seed, Device device) const {
  const std::string_view expected = get_backbone_info(architecture).preprocessing.scale_name;
  require(preprocessing.scale_name == expected, "{} needs the preprocessing \"{}\"; expected weights for \"{}\"", name,
          preprocessing.to_string(), expected);
  load_or_initialize_module(*this, module, seed, device);
}

}  // namespace impasto
