#include "models/detection/token_pyramid.h"

namespace impasto {
namespace {

/// A convolution that no ReLU follows, initialized so that its output has `gain` times the input's magnitude.
ConvOptions make_linear_options(int in_channels, int out_channels, int kernel_size, float gain) {
  const Init init{Init::normal, gain / std::sqrt(static_cast<float>(in_channels * kernel_size * kernel_size))};
  return {.in_channels = in_channels, .out_channels = out_channels, .kernel_size = kernel_size, .init = init};
}

}  // namespace

class TokenPyramid::Block : public Module {
 public:
  explicit Block(int width)
      : norm_(add<LayerNorm>("norm", width)),
        conv1_(add<FusedConv2d>("conv1", ConvOptions{.in_channels = width, .out_channels = width})),
        conv2_(add<FusedConv2d>("conv2", make_linear_options(width, width, 3, 0.3F))) {}

  Variable operator()(const Variable& x) const {
    return conv2_(conv1_(norm_(x), {.relu = true}), {.residual = x}).to_nhwc();
  }

 private:
  const LayerNorm& norm_;
  const FusedConv2d &conv1_, &conv2_;
};

TokenPyramid::TokenPyramid(int in_channels, int width)
    : projection_(add<FusedConv2d>("projection", make_linear_options(in_channels, width, 1, 1))) {
  for (int index = 0; index < 5; ++index) blocks_.push_back(&add<Block>(fmt::format("blocks.{}", index), width));
  for (int index = 0; index < 4; ++index)
    level_norms_.push_back(&add<LayerNorm>(fmt::format("level_norms.{}", index), width));
  roi_projection_ = &add<FusedConv2d>("roi_projection", make_linear_options(width, width / 2, 1, 1));
}

TokenPyramid::Output TokenPyramid::operator()(const Variable& tokens) const {
  require(tokens.shape()[1] % kSizeDivisor == 0 && tokens.shape()[2] % kSizeDivisor == 0,
          "TokenPyramid: the height and width of token map {} must be multiples of {}", tokens.shape(), kSizeDivisor);
  constexpr Window kHalve{.size = 2, .stride = 2};
  const Variable fine = (*blocks_[0])(projection_(tokens).to_nhwc());
  const Variable medium = (*blocks_[1])(max_pool(fine, kHalve));
  const Variable coarse = (*blocks_[2])(max_pool(medium, kHalve));
  const Variable merged_medium = (*blocks_[3])(upsample(coarse, 2, medium));
  const Variable merged_fine = (*blocks_[4])(upsample(merged_medium, 2, fine));
  Levels levels{fine, merged_fine, merged_medium, coarse};
  for (size_t level = 0; level < levels.size(); ++level) levels[level] = (*level_norms_[level])(levels[level]);
  return {levels, (*roi_projection_)(levels[1]).to_nhwc()};
}

}  // namespace impasto
