#pragma once

#include "nn/serialization/model_file.h"

namespace impasto {

/// Identifies the frozen transformer of a model file that does not contain its weights.
struct BackboneReference {
  /// `name` is anything that ModelSource takes. `weights_checksum` must not depend on the device or the precision.
  static BackboneReference create(const std::string& name, const std::string& architecture, uint64_t weights_checksum);
  static BackboneReference read(const ModelFile& file);
  void write(ModelFile& file) const;

  /// Returns the name to load the transformer by: `replacement` if it is not empty, or else the stored name. For a path
  /// that no longer exists, as on another machine, it is the architecture's hub name. Collective.
  std::string resolve(const std::string& replacement) const;
  /// Throws unless the weights that were loaded from `loaded_name` are the ones that the model was made with.
  void require_same_weights(const std::string& loaded_name, uint64_t loaded_checksum) const;

  std::string name;  ///< A hub name or an absolute path.
  std::string architecture;
  std::string checksum;
};

}  // namespace impasto
