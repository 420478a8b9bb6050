// The meaning of the outputs of a classifier network's head.
#pragma once

#include "nn/serialization/model_file.h"

namespace impasto {

/// The first `class_count` outputs are the classes' logits, given that the image has exactly one of them. A network
/// that can abstain has presence logits after them.
enum class ClassifierOutputs {
  classes,       ///< None. The confidences are softmax(logits).
  single_label,  ///< One, for "some class is present". The confidences are softmax(logits) * sigmoid(presence).
  multi_label,   ///< One per class. The confidences are sigmoid(presence).
};

/// A classifier's output for one image. Each member has one finite value per class.
struct ClassScores {
  std::vector<float> logits;       ///< Their argmax is the forced choice.
  std::vector<float> confidences;  ///< The probability that each class is present.
};

/// Returns the width of the head.
int get_output_count(ClassifierOutputs outputs, int class_count);

ClassifierOutputs read_classifier_outputs(const ModelFile& file);
void write_classifier_outputs(ClassifierOutputs outputs, ModelFile& file);

}  // namespace impasto
