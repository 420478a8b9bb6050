#include "pipelines/inference/detector_file.h"

#include "models/detection/faster_rcnn.h"
#include "models/detection/vit_detector.h"

namespace impasto {
namespace {

constexpr int kMaxValue = 1 << 14;

constexpr std::array<std::pair<const char*, int DetectorOptions::*>, 5> kStoredOptions{
    {{"pyramid_width", &DetectorOptions::pyramid_width},
     {"head_width", &DetectorOptions::head_width},
     {"smallest_anchor", &DetectorOptions::min_anchor_size},
     {"proposals", &DetectorOptions::proposal_count},
     {"detections", &DetectorOptions::max_detection_count}}};

std::string make_category_key(size_t label) { return fmt::format("category_id.{}", label); }

int read_size(const ModelFile& file, const char* key, int min_value) {
  return static_cast<int>(file.get_integer(key, min_value, kMaxValue));
}

/// Returns 0 for a convolutional backbone.
int read_patch_size(const ModelFile& file) {
  const BackboneConfig config = BackboneConfig::read(file);
  return config.is_transformer() ? VisionTransformerConfig::parse(*config.transformer_config).patch_size : 0;
}

ResizeMode get_resize_mode(const ResizePolicy& resize_policy) {
  if (resize_policy.grid_step > 0) return ResizeMode::square;
  return resize_policy.square_size > 0 ? ResizeMode::square_then_short_edge : ResizeMode::short_edge;
}

}  // namespace

ModelFile make_detector_file(const Detector& network, const Dataset& data, const ResizePolicy& resize_policy,
                             const BackboneReference* backbone) {
  ModelFile file("detector", network.state_dict());
  if (const auto* vit_detector = dynamic_cast<const VitDetector*>(&network)) {
    vit_detector->backbone_config.write(file);
    // Scores that estimate IoU are lower than probabilities. docs/detecting.md has the precision and recall at this
    // one.
    file.set_text("min_confidence", "0.4");
  }
  if (backbone != nullptr) backbone->write(file);
  file.set_text("architecture", network.options.architecture)
      .set_names("classes", data.classes)
      .set_integer("size", resize_policy.size)
      .set_integer("max_size", resize_policy.max_size)
      .set_integer("squash", resize_policy.square_size);
  network.preprocessing.with_resize_mode(get_resize_mode(resize_policy)).write(file);
  for (const auto& [key, member] : kStoredOptions) file.set_integer(key, network.options.*member);
  for (size_t label = 0; label < data.classes.size(); ++label)
    file.set_integer(make_category_key(label), data.category_ids.at(label));
  return file;
}

bool has_frozen_backbone(const ModelFile& file) { return file.has_metadata("backbone"); }

DetectorOptions read_detector_options(const ModelFile& file) {
  const int patch_size = read_patch_size(file);
  DetectorOptions options = patch_size > 0 ? VitDetector::get_default_options(patch_size) : DetectorOptions();
  options.architecture = file.get_text("architecture");
  options.class_count = static_cast<int>(file.get_names("classes").size());
  for (const auto& [key, member] : kStoredOptions) options.*member = read_size(file, key, 1);
  return options;
}

ResizePolicy read_resize_policy(const ModelFile& file) {
  const int grid_step = TokenPyramid::kSizeDivisor * read_patch_size(file);
  const ResizePolicy policy{read_size(file, "size", 1), read_size(file, "max_size", 1), read_size(file, "squash", 0),
                            grid_step};
  require(grid_step == 0 || policy.size % grid_step == 0,
          "{} is corrupt: metadata size is {}, expected a multiple of {}", file.origin(), policy.size, grid_step);
  return policy;
}

std::vector<int64_t> read_category_ids(const ModelFile& file) {
  std::vector<int64_t> ids(file.get_names("classes").size());
  for (size_t label = 0; label < ids.size(); ++label)
    ids[label] = file.get_integer(make_category_key(label), INT64_MIN, INT64_MAX);
  return ids;
}

std::unique_ptr<Detector> load_detector_network(const ModelFile& file, Device device) {
  const BackboneConfig config = BackboneConfig::read(file);
  const DetectorOptions options = read_detector_options(file);
  std::unique_ptr<Detector> network;
  if (config.is_transformer()) {
    network = std::make_unique<VitDetector>(options, config, !has_frozen_backbone(file));
  } else {
    network = std::make_unique<FasterRcnn>(options);
  }
  network->preprocessing = Preprocessing::read(file, get_resize_mode(read_resize_policy(file)));
  file.load_into(*network, device);
  return network;
}

}  // namespace impasto
