#include "models/detection/faster_rcnn.h"

#include "models/registry.h"

namespace impasto {
namespace {

constexpr kernels::MatcherConfig kAnchorMatcher{
    .background_iou_threshold = 0.3F, .foreground_iou_threshold = 0.7F, .allow_low_quality_matches = true};
constexpr kernels::MatcherConfig kRoiMatcher{
    .background_iou_threshold = 0.5F, .foreground_iou_threshold = 0.5F, .allow_low_quality_matches = false};

/// The coarsest level is used only by the RPN.
Levels select_roi_levels(const Levels& levels) { return {levels.begin(), levels.end() - 1}; }

}  // namespace

FasterRcnn::FasterRcnn(const DetectorOptions& detector_options)
    : Detector(detector_options,
               get_backbone_info(detector_options.architecture).preprocessing.with_resize_mode(ResizeMode::short_edge)),
      backbone(add<FeaturePyramid>("backbone", options.architecture, options.pyramid_width)),
      rpn(add<RegionProposalNetwork>("rpn", options, kAnchorMatcher)),
      roi_head(add<RoiHead>("roi_heads", RoiHead::Config{.in_channels = options.pyramid_width,
                                                         .width = options.head_width,
                                                         .class_count = options.class_count + 1,
                                                         .box_count = options.class_count + 1,
                                                         .roi_align{.finest_stride = backbone.finest_stride()}})) {}

void FasterRcnn::train(bool mode) {
  Module::train(mode);
  for (Module* submodule : modules()) {
    if (dynamic_cast<BatchNorm*>(submodule) != nullptr) submodule->eval();
  }
}

DetectorLosses FasterRcnn::compute_losses(const Variable& images, const Tensor& image_sizes,
                                          const kernels::GroundTruth& ground_truth, const Tensor& rng_state) const {
  const Levels levels = backbone(images);
  const auto [objectness_loss, rpn_box_loss, anchors, candidates] =
      rpn.compute_losses(levels, images.shape(), image_sizes, ground_truth, rng_state);
  const kernels::Samples rois = match_and_sample(
      candidates, ground_truth, kRoiMatcher,
      {options.sampled_roi_count, options.sampled_roi_count / 4, kRoiCoder, RngStreamId("regions")}, rng_state);
  const Variable outputs = roi_head(select_roi_levels(levels), rois.boxes);
  return {objectness_loss,
          rpn_box_loss,
          make_loss_variable(outputs, kernels::roi_class_loss(outputs.value(), rois, options.class_count + 1)),
          make_loss_variable(outputs, kernels::roi_box_loss(outputs.value(), rois, options.class_count + 1)),
          anchors,
          rois};
}

Detector::RoiPredictions FasterRcnn::predict_rois(const Variable& images, const Tensor& image_sizes) const {
  const Levels levels = backbone(images);
  const Tensor proposals = rpn.propose(levels, images.shape(), image_sizes);
  return {proposals, roi_head(select_roi_levels(levels), proposals).value()};
}

std::vector<Variable*> FasterRcnn::get_trainable_parameters(int stage_count) const {
  const auto last_frozen_stage = std::ssize(backbone.body.get_stage_infos()) - stage_count;
  return parameters([&](const std::string& name) {
    if (!name.starts_with(kDetectorBackbonePrefix)) return true;
    const ParameterRole role = backbone.body.get_parameter_role(name.substr(kDetectorBackbonePrefix.size()));
    return !role.is_batch_norm && role.stage > last_frozen_stage;
  });
}

}  // namespace impasto
