#include "models/detection/load_pretrained.h"
#include "models/detection/vit_detector.h"
#include "models/registry.h"
#include "pipelines/inference/detector_file.h"
#include "tests/oracle/probe.h"

namespace impasto::test {
namespace {

/// Builds a detector from the torchvision state dict that `input` holds under torchvision's keys.
std::unique_ptr<FasterRcnn> load_detector(const Weights& input) {
  DetectorOptions options = infer_detector_options(input.tensors);
  options.architecture = infer_architecture(input.tensors);
  options.class_count = std::stoi(input.metadata.at("classes"));
  options.sampled_roi_count = std::stoi(input.metadata.at("sampled_regions"));
  auto detector = std::make_unique<FasterRcnn>(options);
  initialize_from_pretrained(*detector, input.tensors, 0, Device::cpu);
  return detector;
}

TensorMap run_detector_step(Detector& detector, const std::vector<ParameterGroup>& groups, const Weights& input) {
  const kernels::GroundTruth ground_truth{input.tensors.at("boxes"), read_as(input, "labels", DType::i32)};
  TensorMap sampled;
  TensorMap results = compute_losses_and_gradients(detector, groups, [&]() -> Losses {
    const DetectorLosses losses = detector.compute_losses(input.tensors.at("pictures"), input.tensors.at("sizes"),
                                                          ground_truth, Tensor::from_vector<int32_t>({2}, {3, 5}));
    sampled = {{"anchors", losses.anchors.indices}, {"regions", losses.rois.boxes}};
    if (losses.refined_rois.boxes) sampled["refined_regions"] = losses.refined_rois.boxes;
    return {{"objectness", losses.objectness},
            {"rpn_box_reg", losses.rpn_box},
            {"classifier", losses.classification},
            {"box_reg", losses.roi_box}};
  });
  results.merge(sampled);
  return results;
}

TensorMap run_step(const Weights& input) {
  const auto detector = load_detector(input);
  return run_detector_step(*detector, {{detector->get_trainable_parameters(std::stoi(input.metadata.at("stages")))}},
                           input);
}

TensorMap run_detection(const Detector& detector, const Weights& input) {
  const kernels::Detections detections = detector.detect(input.tensors.at("pictures"), input.tensors.at("sizes"));
  return {{"boxes", detections.boxes}, {"scores", detections.scores}, {"labels", detections.labels}};
}

TensorMap detect(const Weights& input) { return run_detection(*load_detector(input), input); }

/// `input` has a whole VitDetector's state dict, for a DINOv2 whose config.json is the metadata "config".
std::unique_ptr<VitDetector> load_vit_detector(const Weights& input) {
  BackboneConfig config("dinov2");
  config.transformer_config.emplace(input.metadata.at("config"));
  DetectorOptions options = VitDetector::get_default_options(std::stoi(input.metadata.at("patch_size")));
  options.architecture = config.architecture;
  options.class_count = std::stoi(input.metadata.at("classes"));
  options.pyramid_width = options.head_width = std::stoi(input.metadata.at("width"));
  options.token_dropout = 0;
  auto detector = std::make_unique<VitDetector>(options, config, true);
  detector->load(input.tensors, Device::cpu);
  return detector;
}

TensorMap run_vit_step(const Weights& input) {
  const auto detector = load_vit_detector(input);
  const int block_count = std::stoi(input.metadata.at("blocks"));
  return run_detector_step(
      *detector, {{detector->get_head_parameters()}, {detector->backbone->get_block_parameters(block_count)}}, input);
}

/// Also writes the model file that the metadata "file" names.
TensorMap detect_with_vit(const Weights& input) {
  const auto detector = load_vit_detector(input);
  const int size = input.tensors.at("pictures").size(1), class_count = detector->options.class_count;
  const Dataset data{.classes = std::vector<std::string>(class_count, "class"),
                     .category_ids = std::vector<int64_t>(class_count)};
  make_detector_file(*detector, data, {size, size, 0, detector->get_size_divisor()}).write(input.metadata.at("file"));
  return run_detection(*detector, input);
}

TensorMap get_state_dict(const Weights& input) { return load_detector(input)->state_dict(); }

const ProbeRegistration registrations[]{{"detector-step", run_step},
                                        {"detector-boxes", detect},
                                        {"detector-state", get_state_dict},
                                        {"vit-detector-step", run_vit_step},
                                        {"vit-detector-boxes", detect_with_vit}};

}  // namespace
}  // namespace impasto::test
