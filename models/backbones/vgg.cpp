#include "models/backbones/vgg.h"

namespace impasto {

ConvStack::Config make_vgg_config(const std::string& architecture, PaddingMode padding_mode, int stage,
                                  int conv_number) {
  require(architecture == "vgg16" || architecture == "vgg19", "expected vgg16 or vgg19, got {}", architecture);
  ConvStack::Config config{.in_channels = 3, .padding_mode = padding_mode};
  for (int current = 1; current <= stage; ++current) {
    const int stage_conv_count = current <= 2 ? 2 : architecture == "vgg16" ? 3 : 4;
    if (current > 1) config.layers.push_back(ConvStack::kPool);
    config.layers.insert(config.layers.end(), current == stage && conv_number > 0 ? conv_number : stage_conv_count,
                         std::min(32 << current, 512));
  }
  return config;
}

std::vector<Variable> Vgg::forward_stages(const Variable& images) const {
  const std::vector<int> starts = stack_.get_stage_start_indices();
  std::vector<Variable> maps =
      stack_.forward_intermediates(images, {starts[2] - 1, starts[3] - 1, starts[4] - 1, stack_.conv_count() - 1});
  for (Variable& map : maps) map = max_pool(map, {});
  return maps;
}

ParameterRole Vgg::get_parameter_role(const std::string& name) const {
  // In a key such as features.5.weight, each earlier convolution counts twice, for its ReLU, and each max pool once.
  const int module_index = std::stoi(name.substr(name.find('.') + 1));
  const std::vector<int> starts = stack_.get_stage_start_indices();
  int stage = 0;
  while (stage + 1 < std::ssize(starts) && module_index > 2 * starts[stage + 1] + stage) ++stage;
  return {.stage = stage};
}

}  // namespace impasto
