#pragma once

#include <optional>

#include "base/observer.h"
#include "models/registry.h"
#include "nn/serialization/safetensors.h"

namespace impasto {

/// The files of a pretrained model, each downloaded on first use. Under MPI, reading one is collective.
class ModelSource {
 public:
  /// `name` is a Hugging Face model ID, a directory with such a repository's files, a weights file, or an architecture
  /// that has default weights. A file named as in a repository, such as model.safetensors, has its siblings too.
  ModelSource(const std::string& name, Observer& observer);

  /// Returns the architecture whose default weights these are, or null.
  const BackboneInfo* find_default_info() const;

  fs::path get_file(const std::string& file_name) const;
  JsonConfig read_config(const std::string& file_name) const;
  /// Returns std::nullopt if the model has no such file.
  std::optional<JsonConfig> find_config(const std::string& file_name) const;
  /// Returns an absolute path.
  fs::path get_weights_file() const;

 private:
  std::string name_;
  std::string repository_;  ///< A model ID or a directory. Empty if there is only a weights file.
  Observer& observer_;
};

}  // namespace impasto
