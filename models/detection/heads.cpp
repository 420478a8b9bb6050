#include "models/detection/heads.h"

#include "autograd/ops.h"
#include "autograd/tracer.h"
#include "kernels/detection/boxes/pyramid.h"

namespace impasto {
namespace {

constexpr Init kHeadInit{Init::normal, 0.01F};

/// Options equivalent to nn.Linear on a flattened kernel_size x kernel_size feature map.
ConvOptions make_fully_connected_options(int in_channels, int out_channels, int kernel_size = 1) {
  const Init init{Init::uniform, 1 / std::sqrt(static_cast<float>(in_channels * kernel_size * kernel_size))};
  return {.in_channels = in_channels,
          .out_channels = out_channels,
          .kernel_size = kernel_size,
          .padding = 0,
          .init = init,
          .flatten_in_file = true};
}

ConvOptions with_out_channels(ConvOptions options, int out_channels) {
  options.out_channels = out_channels;
  return options;
}

/// Returns the current values of `weights` as constants, which are packed once and reused for every pyramid level.
ConvWeights detach_weights(const ConvWeights& weights) {
  return {weights.weights.detach(), weights.bias.detach(),
          weights.packed ? weights.packed : std::make_shared<kernels::PackedWeightsCache>()};
}

/// A convolution with derived weights, which reports to the Tracer as a layer does.
Variable run_conv(const Module& layer, const Variable& x, const ConvWeights& filter, const ConvSpec& spec) {
  Variable y = conv(x, filter, spec);
  if (Tracer* tracer = Tracer::active()) {
    tracer->conv(x.value(),
                 {layer.path(),
                  x.shape(),
                  y.shape(),
                  filter.weights.value(),
                  filter.bias.value(),
                  {},
                  spec,
                  PaddingMode::zero,
                  false},
                 {}, y.value());
  }
  return y;
}

}  // namespace

BoxPredictor::BoxPredictor(const std::string& name, const ConvOptions& options, int box_count)
    : logits_(add<Conv2d>(name, options)),
      deltas_(add<Conv2d>("bbox_pred", with_out_channels(options, 4 * box_count))) {}

ConvWeights BoxPredictor::get_effective_weights() const {
  constexpr int kAlignment = 16;
  const auto concat_and_pad = [](const Variable& logits, const Variable& deltas) {
    const int out_channels = logits.shape()[0] + deltas.shape()[0];
    const Shape padding = logits.shape().with(0, static_cast<int>(round_up(out_channels, kAlignment)) - out_channels);
    return concat({logits, deltas, zeros(padding, logits.device())}, 0);
  };
  return {concat_and_pad(logits_.weight, deltas_.weight), concat_and_pad(logits_.bias, deltas_.bias)};
}

Variable BoxPredictor::operator()(const Variable& hidden) const {
  const Variable predictions = run_conv(*this, cast(hidden, DType::f32), get_effective_weights(), {});
  return reshape(predictions, {predictions.shape()[0], predictions.shape()[3]});
}

RpnHead::RpnHead(int width)
    : hidden_(
          add<FusedConv2d>("conv.0.0", ConvOptions{.in_channels = width, .out_channels = width, .init = kHeadInit})),
      predictor_(add<BoxPredictor>(
          "", "cls_logits",
          ConvOptions{
              .in_channels = width, .out_channels = kernels::kAnchorsPerLocation, .kernel_size = 1, .init = kHeadInit},
          kernels::kAnchorsPerLocation)) {}

std::vector<Tensor> RpnHead::forward_dense(const Levels& levels) const {
  const ConvWeights hidden = detach_weights(hidden_.get_effective_weights()),
                    predictor = detach_weights(predictor_.get_effective_weights());
  std::vector<Tensor> predictions = get_values(levels);
  for (Tensor& map : predictions)
    map = run_conv(*this, run_conv(hidden_, map, hidden, {.pad = 1, .relu = true}), predictor, {}).value();
  return predictions;
}

Variable RpnHead::forward_sampled(const Levels& levels, const Tensor& anchor_indices) const {
  return predictor_(conv(anchor_patches(levels, anchor_indices), hidden_.get_effective_weights(), {.relu = true}));
}

RoiHead::RoiHead(const Config& config)
    : config(config),
      fc6_(add<FusedConv2d>("box_head.fc6", make_fully_connected_options(config.in_channels, config.width,
                                                                         config.roi_align.output_size))),
      fc7_(add<FusedConv2d>("box_head.fc7", make_fully_connected_options(config.width, config.width))),
      predictor_(add<BoxPredictor>("box_predictor", "cls_score",
                                   make_fully_connected_options(config.width, config.class_count), config.box_count)) {}

Variable RoiHead::operator()(const Levels& levels, const Tensor& rois) const {
  return forward_crops(roi_align(levels, rois, config.roi_align));
}

Variable RoiHead::forward_crops(const Variable& crops) const {
  return predictor_(fc7_(fc6_(crops, {.relu = true}), {.relu = true}).to_nhwc());
}

}  // namespace impasto
