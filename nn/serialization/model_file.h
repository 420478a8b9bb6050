// Impasto's model files are safetensors with PyTorch's keys and layouts, plus metadata that describes the model.
#pragma once

#include "nn/module.h"
#include "nn/serialization/safetensors.h"

namespace impasto {

class ModelFile {
 public:
  /// Creates a file in memory. `kind` is "classifier", "detector", "stylizer", "generator" or "checkpoint".
  ModelFile(const std::string& kind, TensorMap tensors);
  /// Wraps weights read from a file. `origin` identifies the file in error messages.
  ModelFile(Weights weights, std::string origin);
  /// Reads `path`, which is a model file or a run directory that contains one.
  static ModelFile read(const fs::path& path);

  void write(const fs::path& path) const { write_safetensors(path, weights_); }

  const std::string& origin() const { return origin_; }
  const TensorMap& tensors() const { return weights_.tensors; }
  const std::string& kind() const { return get_text("kind"); }
  const ModelFile& require_kind(const std::string& expected_kind) const;
  void load_into(Module& module, Device device) const;

  bool has_metadata(const std::string& key) const { return weights_.metadata.contains(key); }
  const std::string& get_text(const std::string& key) const;
  int64_t get_integer(const std::string& key, int64_t min_value, int64_t max_value) const;
  std::vector<std::string> get_names(const std::string& key) const;

  ModelFile& set_text(const std::string& key, const std::string& value);
  ModelFile& set_integer(const std::string& key, int64_t value) { return set_text(key, std::to_string(value)); }
  ModelFile& set_names(const std::string& key, const std::vector<std::string>& values);

 private:
  Weights weights_;
  std::string origin_;
};

/// Calls `load` and prefixes the message of any Error that it throws with `origin`. OutOfMemory is rethrown as is.
void with_error_context(const std::string& origin, const std::function<void()>& load);

// File names within a run directory.
inline constexpr const char* kModelFileName = "model.safetensors";
inline constexpr const char* kConfigFileName = "config.toml";
inline constexpr const char* kMetricsFileName = "metrics.jsonl";

}  // namespace impasto
