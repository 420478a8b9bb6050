#pragma once

#include "base/observer.h"
#include "models/classifier.h"
#include "pipelines/common/image_processor.h"

namespace impasto {

/// A pretrained backbone: its configuration and its weights. `name` is anything that ModelSource takes, or
/// "random:resnet18" for random initialization. Throws if the weights have tensors that the architecture would not use,
/// other than a head's.
struct Pretrained : BackboneConfig {
  /// With `deferred`, the weights of a transformer that has a config.json are read only by take_tensors().
  enum class Loading { immediate, deferred };

  Pretrained(const std::string& name, Observer& observer, Loading loading = Loading::immediate);

  /// Moves `tensors` out, or reads them from `weights_file` if there are none. Not collective.
  TensorMap take_tensors();

  /// Loads `tensors` into the backbone of `classifier`, or initializes it from `seed` if there are none. Initializes
  /// the head.
  void load_or_initialize(Classifier& classifier, uint32_t seed, Device device) const;
  /// The same for a module whose input has the architecture's default preprocessing. Throws if the weights need
  /// another.
  void load_or_initialize(Module& module, uint32_t seed, Device device) const;

  std::string name;
  std::optional<ImageProcessor> image_processor;  ///< Set for a transformer.
  fs::path weights_file;                          ///< Empty for random initialization.
  TensorMap tensors;
};

/// Returns the prefix of the backbone's keys in `tensors`, which may be a detector's.
std::string get_backbone_prefix(const TensorMap& tensors);

/// Throws if `module` would ignore one of the `tensors` under `prefix`, other than a head's. A variant such as
/// SE-ResNet has all the tensors of the plain network, and would otherwise load as one.
void require_all_tensors_used(const Module& module, const std::string& description, const TensorMap& tensors,
                              const std::string& prefix);

}  // namespace impasto
