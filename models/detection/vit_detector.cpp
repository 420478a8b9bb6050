#include "models/detection/vit_detector.h"

#include "models/detection/box_regression.h"

namespace impasto {
namespace {

// Lower thresholds than FasterRcnn's give each object more positives, on a grid that is coarser.
constexpr kernels::MatcherConfig kAnchorMatcher{
    .background_iou_threshold = 0.35F, .foreground_iou_threshold = 0.5F, .allow_low_quality_matches = true};
constexpr kernels::MatcherConfig kRoiMatcher{
    .background_iou_threshold = 0.35F, .foreground_iou_threshold = 0.35F, .allow_low_quality_matches = false};
constexpr float kFullScoreIou = 0.8F;
constexpr float kGiouWeight = 5;

VisionTransformerConfig parse_transformer(const BackboneConfig& config) {
  require(config.is_transformer(), "VitDetector: expected a transformer backbone, got {}", config.architecture);
  return VisionTransformerConfig::parse(*config.transformer_config);
}

bool has_row_per_class(const std::string& key) {
  return key.starts_with("roi_heads.box_predictor.cls_score.") || key.starts_with("token_classifier.");
}

}  // namespace

DetectorOptions VitDetector::get_default_options(int patch_size) {
  return {.pyramid_width = 128,
          .head_width = 256,
          .min_anchor_size = patch_size * 5 / 2,
          .training_proposal_count = 100,
          .sampled_anchor_count = 128,
          .sampled_roi_count = 48,
          .proposal_count = 100,
          .token_dropout = 0.2F};
}

VitDetector::VitDetector(const DetectorOptions& detector_options, const BackboneConfig& config, bool includes_backbone)
    : Detector(detector_options, config.preprocessing.with_resize_mode(ResizeMode::square)),
      backbone_config(config),
      patch_size(parse_transformer(config).patch_size),
      token_channels(TokenEncoder::kBlockCount * parse_transformer(config).encoder.width),
      backbone(includes_backbone ? &add<TokenEncoder>("backbone", config) : nullptr),
      pyramid(add<TokenPyramid>("pyramid", token_channels, options.pyramid_width)),
      rpn(add<RegionProposalNetwork>("rpn", options, kAnchorMatcher)),
      roi_head(add<RoiHead>("roi_heads", RoiHead::Config{.in_channels = options.pyramid_width / 2,
                                                         .width = options.head_width,
                                                         .class_count = options.class_count + 1,
                                                         .box_count = 1,
                                                         .roi_align{.finest_stride = patch_size, .aligned = true}})),
      token_classifier(add<Linear>("token_classifier", token_channels, options.class_count + 1, Init{})) {}

DetectorLosses VitDetector::compute_losses(const Variable& input, const Tensor& image_sizes,
                                           const kernels::GroundTruth& ground_truth, const Tensor& rng_state) const {
  Variable tokens = get_tokens(input);
  if (is_training() && options.token_dropout > 0) {
    const Tensor channels = ones({tokens.shape()[0], 1, 1, token_channels}, tokens.device(), tokens.dtype());
    tokens = tokens * dropout(channels, options.token_dropout, rng_state, RngStreamId("token channels"));
  }
  const auto [levels, roi_map] = pyramid(tokens);
  const auto [objectness_loss, rpn_box_loss, anchors, candidates] =
      rpn.compute_losses(levels, get_image_shape(tokens), image_sizes, ground_truth, rng_state);

  const int count = options.sampled_roi_count;
  const kernels::Samples rois = match_and_sample(candidates, ground_truth, kRoiMatcher,
                                                 {count, count / 2, kRoiCoder, RngStreamId("regions")}, rng_state);
  const RoiOutputs first = run_roi_head(tokens, roi_map, rois.boxes);
  const kernels::Samples refined_rois =
      match_and_sample(apply_deltas(rois.boxes, first.deltas.value(), image_sizes), ground_truth, kRoiMatcher,
                       {count, count, kRoiCoder, RngStreamId("refined regions")}, rng_state);
  const RoiOutputs second = run_roi_head(tokens, roi_map, refined_rois.boxes);

  constexpr float kMinIou = kRoiMatcher.foreground_iou_threshold;
  return {objectness_loss,
          rpn_box_loss,
          iou_aware_class_loss(first.logits, rois, kMinIou, kFullScoreIou) +
              iou_aware_class_loss(second.logits, refined_rois, kMinIou, kFullScoreIou),
          kGiouWeight * (giou_loss(first.deltas, rois) + giou_loss(second.deltas, refined_rois)),
          anchors,
          rois,
          refined_rois};
}

Detector::RoiPredictions VitDetector::predict_rois(const Variable& input, const Tensor& image_sizes) const {
  const Variable tokens = get_tokens(input);
  const auto [levels, roi_map] = pyramid(tokens);
  const Tensor proposals = rpn.propose(levels, get_image_shape(tokens), image_sizes);
  const Tensor rois = apply_deltas(proposals, run_roi_head(tokens, roi_map, proposals).deltas.value(), image_sizes);
  const auto [logits, deltas] = run_roi_head(tokens, roi_map, rois);
  const int row_count = rois.size(0) * rois.size(1), class_count = options.class_count + 1;
  const Variable class_deltas = broadcast_to(reshape(deltas, {row_count, 1, 4}), {row_count, class_count, 4});
  return {rois,
          concat({reshape(logits, {row_count, class_count}), reshape(class_deltas, {row_count, 4 * class_count})}, 1)
              .value()};
}

VitDetector::RoiOutputs VitDetector::run_roi_head(const Variable& tokens, const Variable& roi_map,
                                                  const Tensor& rois) const {
  const int class_count = options.class_count + 1;
  const auto group_by_image = [&](const Variable& rows) {
    return reshape(rows, {rois.size(0), rois.size(1), rows.shape()[-1]});
  };
  const Variable outputs = group_by_image(roi_head({roi_map}, scale_boxes(rois, kRoiScale)));
  const Variable mean_tokens = group_by_image(cast(roi_align({tokens}, rois, get_token_pooling()), DType::f32));
  return {narrow(outputs, -1, 0, class_count) + token_classifier(mean_tokens), narrow(outputs, -1, class_count, 4)};
}

Shape VitDetector::get_image_shape(const Variable& tokens) const {
  return {tokens.shape()[0], tokens.shape()[1] * patch_size, tokens.shape()[2] * patch_size, 3};
}

std::vector<Variable*> VitDetector::get_head_parameters() const {
  return parameters([](const std::string& name) { return !name.starts_with(kDetectorBackbonePrefix); });
}

void VitDetector::load_heads(TensorMap tensors, const std::vector<int>& source_labels, Device device) {
  require(std::ssize(source_labels) == options.class_count, "load_heads: got {} source_labels, expected {}",
          source_labels.size(), options.class_count);
  for (const auto& [key, current] : state_dict()) {
    if (key.starts_with(kDetectorBackbonePrefix)) tensors[key] = current;
    if (!has_row_per_class(key) || !tensors.contains(key)) continue;
    const Tensor source = std::exchange(tensors[key], current);
    for (int row = 0; row <= options.class_count; ++row) {
      const bool is_background = row == 0;
      if (is_background || source_labels[row - 1] >= 0)
        current.slice(row, 1).copy_from(source.slice(is_background ? 0 : source_labels[row - 1] + 1, 1));
    }
  }
  load(std::move(tensors), device);
}

}  // namespace impasto
