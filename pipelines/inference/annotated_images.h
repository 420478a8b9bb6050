#pragma once

#include <set>

#include "data/image_list.h"

namespace impasto {

/// Writes images with their detections drawn on them. Output paths mirror the sample names, as NAME-boxes.jpg.
class AnnotatedImageWriter {
 public:
  /// Never overwrites any of `inputs`.
  AnnotatedImageWriter(const fs::path& directory, const ImageList& inputs, std::vector<std::string> classes);

  /// Returns true if `directory` already contains such images.
  static bool has_outputs(const fs::path& directory);

  /// Throws UnreadableFile.
  void add(const Sample& sample, const std::vector<Detection>& detections);

 private:
  fs::path reserve_path(const Sample& sample);

  fs::path directory_;
  std::vector<std::string> classes_;
  std::set<std::string> reserved_paths_;
};

}  // namespace impasto
