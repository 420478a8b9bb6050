#include "pipelines/methods/detection/detector_factory.h"

#include <algorithm>

#include "base/directory_walk.h"
#include "base/text.h"
#include "kernels/top_k/top_k.h"
#include "models/detection/load_pretrained.h"
#include "models/detection/vit_detector.h"
#include "pipelines/inference/built_in_detector.h"

namespace impasto {
namespace {

constexpr int kMaxImageSize = 8192;
constexpr int kDefaultGridSize = 24;  ///< A ViT's square input is this many patches wide.
constexpr int kDinov2PatchSize = 14;  ///< For the descriptions of the defaults.

struct CountKey {
  const char* name;
  int DetectorOptions::* member;
  int min;
  const char* description;
};
constexpr std::array<CountKey, 8> kCountKeys{{
    {"pyramid_width", &DetectorOptions::pyramid_width, 8, "Channel count of the feature pyramid"},
    {"head_width", &DetectorOptions::head_width, 8, "Width of the RoI head's hidden layers"},
    {"smallest_anchor", &DetectorOptions::min_anchor_size, 4, "Size of the smallest anchors, in pixels"},
    {"training_proposals", &DetectorOptions::training_proposal_count, 1, "Proposals per image in training"},
    {"sampled_anchors", &DetectorOptions::sampled_anchor_count, 2, "Anchors sampled per image for the RPN losses"},
    {"sampled_regions", &DetectorOptions::sampled_roi_count, 4, "RoIs sampled per image for the RoI head's losses"},
    {"proposals", &DetectorOptions::proposal_count, 1, "Proposals per image in inference"},
    {"detections", &DetectorOptions::max_detection_count, 1, "Maximum number of detections per image"},
}};

DetectorOptions read_options(const AdaptJob& job, const Pretrained& pretrained, DetectorOptions defaults) {
  for (const CountKey& key : kCountKeys) defaults.*key.member = job.recipe.get_int(key.name, defaults.*key.member);
  defaults.architecture = pretrained.architecture;
  defaults.class_count = static_cast<int>(job.data.photos.classes.size());
  return defaults;
}

DetectorSetup add_convolutional_detector(Module& parent, const AdaptJob& job, const Pretrained& pretrained) {
  Recipe& recipe = job.recipe;
  ResizePolicy resize_policy{.size = recipe.get_int("size", 480), .square_size = recipe.get_int("squash")};
  resize_policy.max_size =
      resize_policy.square_size > 0 ? resize_policy.size : recipe.get_int("max_size", resize_policy.size * 5 / 3);
  require<UsageError>(resize_policy.max_size >= resize_policy.size, "max_size must be at least size ({}), not {}",
                      resize_policy.size, resize_policy.max_size);
  auto& detector =
      parent.add<FasterRcnn>("detector", read_options(job, pretrained, infer_detector_options(pretrained.tensors)));
  detector.preprocessing = pretrained.preprocessing.with_resize_mode(detector.preprocessing.resize_mode);
  initialize_from_pretrained(detector, pretrained.tensors, recipe.get_seed(), job.runtime.device);
  return {&detector, {}, resize_policy, {{detector.get_trainable_parameters(recipe.get_int("trained_stages"))}}};
}

/// Returns the ViT detector that the recipe's `backbone` names, if it names one.
std::optional<ModelFile> find_vit_detector(const std::string& name) {
  if (name == kBuiltInDetectorName) return read_built_in_detector();
  const fs::path path =
      path_exists(fs::path(name) / kConfigFileName) ? fs::path(name) / kModelFileName : fs::path(name);
  if (get_extension(path) != ".safetensors" || !path_exists(path)) return {};
  const Weights header = read_weights(path, [](const std::string& /*key*/) { return false; });
  if (!header.metadata.contains(kFormatVersionKey)) return {};
  ModelFile file = ModelFile::read(path);
  return file.kind() == "detector" && BackboneConfig::read(file).is_transformer() ? std::optional(file) : std::nullopt;
}

/// Returns the built-in detector, if the recipe starts from it. By default it does wherever its heads fit.
std::optional<ModelFile> find_built_in_heads(const AdaptJob& job, const Pretrained& pretrained) {
  Recipe& recipe = job.recipe;
  if (recipe.has("initial_heads") && recipe.get_string("initial_heads") == "random") return {};
  ModelFile file = read_built_in_detector();
  const DetectorOptions options = read_detector_options(file);
  const bool fits = BackboneReference::read(file).checksum == make_backbone_reference(pretrained).checksum &&
                    recipe.get_int("pyramid_width", options.pyramid_width) == options.pyramid_width &&
                    recipe.get_int("head_width", options.head_width) == options.head_width;
  if (!fits) recipe.set_default("initial_heads", "random");
  if (recipe.get_string("initial_heads") == "random") return {};
  require<UsageError>(fits, "initial_heads = \"built-in\" needs the backbone {}, pyramid_width {} and head_width {}",
                      BackboneReference::read(file).name, options.pyramid_width, options.head_width);
  return file;
}

/// Returns each of `classes`' index in `source_classes`, or -1. Case is ignored.
std::vector<int> match_classes(const std::vector<std::string>& classes,
                               const std::vector<std::string>& source_classes) {
  std::vector<int> labels;
  for (const std::string& name : classes) {
    const auto match = std::ranges::find(source_classes, to_lower(name), to_lower);
    labels.push_back(match == source_classes.end() ? -1 : static_cast<int>(match - source_classes.begin()));
  }
  return labels;
}

void set_vit_optimizer_defaults(Recipe& recipe, bool has_trained_heads) {
  recipe.set_default("optimizer", "adamw");
  recipe.set_default("max_gradient_norm", 5.0);
  if (recipe.get_string("optimizer") == "sgd") return;
  recipe.set_default("learning_rate", has_trained_heads ? 3e-4 : 1e-3);
  recipe.set_default("weight_decay", 0.05);
}

DetectorSetup add_vit_detector(Module& parent, const AdaptJob& job, const Pretrained& pretrained,
                               std::optional<ModelFile> initial) {
  Recipe& recipe = job.recipe;
  const VisionTransformerConfig transformer = VisionTransformerConfig::parse(*pretrained.transformer_config);
  const int trained_block_count = recipe.get_int("trained_blocks");
  require<UsageError>(trained_block_count <= transformer.encoder.block_count,
                      "trained_blocks must be at most {}, the blocks of {}, not {}", transformer.encoder.block_count,
                      pretrained.name, trained_block_count);
  DetectorSetup setup{.patch_size = transformer.patch_size};
  if (trained_block_count == 0) setup.frozen_backbone = std::make_shared<FrozenBackbone>(pretrained, job.runtime);
  if (!initial) initial = find_built_in_heads(job, pretrained);

  DetectorOptions options = read_options(
      job, pretrained, initial ? read_detector_options(*initial) : VitDetector::get_default_options(setup.patch_size));
  options.token_dropout = recipe.get_float("token_dropout");
  auto& detector = parent.add<VitDetector>("detector", options, pretrained, trained_block_count > 0);
  detector.initialize(recipe.get_seed(), job.runtime.device);
  setup.network = &detector;
  setup.parameter_groups = {{detector.get_head_parameters()}};
  if (detector.backbone != nullptr) {
    load_token_encoder(*detector.backbone, pretrained, job.runtime.device);
    setup.parameter_groups.push_back(
        {detector.backbone->get_block_parameters(trained_block_count), recipe.get_float("block_rate_factor")});
  }
  if (initial) {
    const std::vector<int> labels = match_classes(job.data.photos.classes, initial->get_names("classes"));
    with_error_context(initial->origin(), [&] { detector.load_heads(initial->tensors(), labels, job.runtime.device); });
    job.observer.note(fmt::format("starting from {}, which knows {} of the {} classes", initial->origin(),
                                  std::ssize(labels) - std::ranges::count(labels, -1), labels.size()));
    setup.has_trained_heads = true;
  }
  const int step = detector.get_size_divisor();
  const int size = std::max((recipe.get_int("size", kDefaultGridSize * setup.patch_size) + step / 2) / step, 1) * step;
  setup.resize_policy = {.size = size, .max_size = size, .grid_step = step};
  set_vit_optimizer_defaults(recipe, setup.has_trained_heads);
  return setup;
}

}  // namespace

RecipeSchema make_detector_schema() {
  RecipeSchema schema;
  schema
      .add_string("backbone", "resnet18",
                  "An architecture, a Hugging Face name, a directory, or a weights file of a ResNet or a detector")
      .add_int("size", DescribedDefault{fmt::format("480; with a ViT, {} patches", kDefaultGridSize)}, 32,
               kMaxImageSize / 2, "Short edge of the input; with a ViT, the edge of a square of the input's area")
      .add_int("max_size", DescribedDefault{"5/3 of size"}, 32, kMaxImageSize,
               "With a ResNet: upper bound on the long edge; at least size")
      .add_int("squash", 0, 0, kMaxImageSize,
               "With a ResNet: first resize to a square of this size, ignoring aspect ratio; 0 disables it")
      .add_int("trained_stages", 3, 0, 5, "With a ResNet: stages to train, from the last; 5 includes the stem")
      .add_int("trained_blocks", 0, 0, 1000,
               "With a ViT: blocks to train, from the last; more than 0 needs a GPU's speed")
      .add_float("block_rate_factor", 0.02, 0, 1000, "With trained_blocks: their learning rate multiplier")
      .add_choice("initial_heads", {"built-in", "random"},
                  "With a ViT: the heads to start from; by default the built-in detector's, if they fit")
      .add_float("token_dropout", 0.2, 0, 0.9, "With a ViT: the fraction of an image's token channels that is zeroed");
  const DetectorOptions defaults, vit_defaults = VitDetector::get_default_options(kDinov2PatchSize);
  for (const CountKey& key : kCountKeys) {
    const DescribedDefault described{
        fmt::format("{}; with DINOv2, {}", defaults.*key.member, vit_defaults.*key.member)};
    schema.add_int(key.name, described, key.min, kernels::kMaxTopK, key.description);
  }
  return schema;
}

DetectorSetup add_detector(Module& parent, const AdaptJob& job) {
  const std::string name = job.recipe.get_string("backbone");
  std::optional<ModelFile> initial = find_vit_detector(name);
  const Pretrained pretrained = initial && has_frozen_backbone(*initial)
                                    ? open_referenced_backbone(*initial, "", job.observer)
                                    : Pretrained(initial ? initial->origin() : name, job.observer);
  return pretrained.is_transformer() ? add_vit_detector(parent, job, pretrained, std::move(initial))
                                     : add_convolutional_detector(parent, job, pretrained);
}

}  // namespace impasto
