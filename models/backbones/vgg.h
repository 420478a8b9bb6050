#pragma once

#include "models/backbones/backbone.h"
#include "models/backbones/conv_stack.h"

namespace impasto {

/// The convolutions of "vgg16" or "vgg19" (Simonyan and Zisserman, 2015), up to and including
/// conv<stage>_<conv_number>. A `conv_number` of 0 selects the stage's last convolution.
ConvStack::Config make_vgg_config(const std::string& architecture, PaddingMode padding_mode, int stage = 5,
                                  int conv_number = 0);

class Vgg : public Backbone {
 public:
  explicit Vgg(const std::string& architecture)
      : stack_(add<ConvStack>("features", make_vgg_config(architecture, PaddingMode::zero))) {}

  Variable forward_features(const Variable& images, const Tensor& /*rng_state*/) const override {
    return max_pool(stack_(images), {});
  }
  int channels() const override { return stack_.channels(); }

  /// The first block of convolutions is the stem. Each later one is a stage, which ends with its max pool.
  std::vector<StageInfo> get_stage_infos() const override { return {{128, 4}, {256, 8}, {512, 16}, {512, 32}}; }
  std::vector<Variable> forward_stages(const Variable& images) const override;
  ParameterRole get_parameter_role(const std::string& name) const override;

 private:
  const ConvStack& stack_;
};

}  // namespace impasto
