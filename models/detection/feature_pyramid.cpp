#include "models/detection/feature_pyramid.h"

#include "kernels/detection/boxes/pyramid.h"
#include "models/registry.h"

namespace impasto {
namespace {

void require_pyramid_stages(const std::string& architecture, const std::vector<StageInfo>& stages) {
  constexpr size_t kMaxStageCount = kernels::Pyramid::kMaxLevels - 1;
  require(!stages.empty(), "a detector needs a ResNet, a VGG or a transformer; {} can only classify", architecture);
  require(stages.size() <= kMaxStageCount, "FeaturePyramid: the backbone {} has {} stages, expected at most {}",
          architecture, stages.size(), kMaxStageCount);
  for (size_t stage = 1; stage < stages.size(); ++stage) {
    require(stages[stage].stride == 2 * stages[stage - 1].stride,
            "FeaturePyramid: stage {} of the backbone {} has stride {}, expected {}", stage + 1, architecture,
            stages[stage].stride, 2 * stages[stage - 1].stride);
  }
  require(FeaturePyramid::kSizeDivisor % stages.back().stride == 0,
          "FeaturePyramid: the last stage of the backbone {} has stride {}, expected a divisor of {}", architecture,
          stages.back().stride, FeaturePyramid::kSizeDivisor);
}

}  // namespace

FeaturePyramid::FeaturePyramid(const std::string& architecture, int width)
    : body(add_backbone(*this, "body", architecture)) {
  const std::vector<StageInfo> stages = body.get_stage_infos();
  require_pyramid_stages(architecture, stages);
  const auto add_conv = [&](const char* module_list, int stage, int in_channels, int kernel_size) {
    const Init init{Init::uniform,
                    std::sqrt(3.0F / static_cast<float>(in_channels * kernel_size * kernel_size))};  // No ReLU follows.
    return &add<FusedConv2d>(
        fmt::format("fpn.{}.{}.0", module_list, stage),
        ConvOptions{.in_channels = in_channels, .out_channels = width, .kernel_size = kernel_size, .init = init});
  };
  for (int stage = 0; stage < std::ssize(stages); ++stage) {
    laterals_.push_back(add_conv("inner_blocks", stage, stages[stage].channels, 1));
    outputs_.push_back(add_conv("layer_blocks", stage, width, 3));
  }
}

Levels FeaturePyramid::operator()(const Variable& images) const {
  require(images.shape()[1] % kSizeDivisor == 0 && images.shape()[2] % kSizeDivisor == 0,
          "FeaturePyramid: the height and width of input shape {} must be multiples of {}", images.shape(),
          kSizeDivisor);
  std::vector<Variable> stages = body.forward_stages(images);
  Levels levels(stages.size());
  Variable merged;
  for (int stage = static_cast<int>(stages.size()) - 1; stage >= 0; --stage) {
    const Variable lateral = (*laterals_[stage])(std::exchange(stages[stage], {})).to_nhwc();
    merged = merged ? upsample(merged, 2, lateral) : lateral;
    levels[stage] = (*outputs_[stage])(merged).to_nhwc();
  }
  levels.push_back(max_pool(levels.back(), {.size = 1, .stride = 2}));
  return levels;
}

}  // namespace impasto
