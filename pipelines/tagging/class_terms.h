#pragma once

#include "pipelines/tagging/fit.h"
#include "pipelines/tagging/labeled_images.h"

namespace impasto {

/// The part of a head that comes from words.
struct ClassTerms {
  /// Sets the terms, and the prompt ensemble in class_weight.
  TaggingHead::Parameters parameters;
  std::vector<ClassDiagnostics> classes;
};

/// Chooses the terms that stand for each class, and those that compete with it. `phrases` has each class's meaningful
/// names, if any. Where a class's `examples` contradict its names, the terms that describe them replace the names.
ClassTerms select_class_terms(const std::vector<std::vector<std::string>>& phrases, const TextEncoder& encoder,
                              const LabeledImages& examples, bool is_multi_label, const TaggingConfig& config);

}  // namespace impasto
