#include "pipelines/inference/classifier_outputs.h"

#include "base/error.h"

namespace impasto {
namespace {

constexpr const char* kOutputsKey = "outputs";
constexpr const char* kSingleLabelName = "single-label";
constexpr const char* kMultiLabelName = "multi-label";

}  // namespace

int get_output_count(ClassifierOutputs outputs, int class_count) {
  if (outputs == ClassifierOutputs::classes) return class_count;
  return class_count + (outputs == ClassifierOutputs::single_label ? 1 : class_count);
}

ClassifierOutputs read_classifier_outputs(const ModelFile& file) {
  if (!file.has_metadata(kOutputsKey)) return ClassifierOutputs::classes;
  const std::string& name = file.get_text(kOutputsKey);
  require(name == kSingleLabelName || name == kMultiLabelName,
          "{} is corrupt: metadata {} is \"{}\", expected {} or {}", file.origin(), kOutputsKey, name, kSingleLabelName,
          kMultiLabelName);
  return name == kSingleLabelName ? ClassifierOutputs::single_label : ClassifierOutputs::multi_label;
}

void write_classifier_outputs(ClassifierOutputs outputs, ModelFile& file) {
  if (outputs == ClassifierOutputs::classes) return;
  file.set_text(kOutputsKey, outputs == ClassifierOutputs::single_label ? kSingleLabelName : kMultiLabelName);
}

}  // namespace impasto
