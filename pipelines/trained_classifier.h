#pragma once

#include <span>

#include "data/dataset.h"
#include "data/image/image.h"
#include "models/classifier.h"
#include "nn/serialization/model_file.h"
#include "pipelines/common/runtime.h"
#include "pipelines/inference/classifier_outputs.h"

namespace impasto {

struct TaggingModel;

struct Prediction {
  int label;  ///< Index into the model's classes.
  float confidence;
};

/// Runs a classifier: a tagging head on a frozen transformer, or a whole network. For the latter, images are resized to
/// its square training size, ignoring aspect ratio. Predictor turns the scores into tags.
class TrainedClassifier {
 public:
  /// If `file` refers to a frozen transformer, that is loaded from `backbone` or else by its stored name, which is
  /// collective, and `observer` follows its download.
  TrainedClassifier(const ModelFile& file, const Runtime& runtime, Observer* observer = nullptr,
                    const std::string& backbone = "");
  /// Borrows `network`, which must outlive this object, and be in evaluation mode whenever it is used.
  TrainedClassifier(const Classifier& network, std::vector<std::string> classes, int size, const Runtime& runtime);

  static ModelFile to_model_file(const Classifier& network, const std::vector<std::string>& classes, int size);

  const std::vector<std::string>& classes() const { return classes_; }
  int size() const { return size_; }
  ClassifierOutputs outputs() const { return outputs_; }
  /// Null for a whole network.
  const TaggingModel* tagging_model() const { return tagging_model_.get(); }
  /// Throws for a tagging head.
  const Classifier& network() const;

  /// Returns float32 {batch_size, class_count} on the host. `pixels` is a batch of size() x size() images.
  Tensor compute_logits(const Tensor& pixels) const;

  /// Calls on_result(sample index, scores) for each readable file, in order, on the calling thread, and reports the
  /// others to `observer`. Under MPI the ranks share the work, and each receives every result.
  void compute_scores(std::span<const Sample> samples, const std::function<void(size_t, const ClassScores&)>& on_result,
                      Observer& observer) const;
  /// The same for decoded images of any size.
  std::vector<ClassScores> compute_scores(std::span<const Image> images) const;

  /// Like compute_scores(), but passes on_result(sample, prediction) a forced choice of one class.
  void predict(std::span<const Sample> samples, const std::function<void(const Sample&, Prediction)>& on_result,
               Observer& observer) const;

 private:
  /// Returns the head's outputs, which include any presence logits.
  Tensor run_network(const Tensor& pixels) const;
  /// Returns each image's logits, followed by its confidences.
  std::vector<std::vector<float>> infer_batch(const std::vector<Image>& images) const;
  std::vector<float> apply_head(const std::vector<float>& embedding) const;

  Runtime runtime_;
  std::vector<std::string> classes_;
  int size_;
  ClassifierOutputs outputs_ = ClassifierOutputs::classes;
  std::shared_ptr<const TaggingModel> tagging_model_;
  std::unique_ptr<const Classifier> owned_network_;  ///< Null if the network is borrowed.
  const Classifier* network_ = nullptr;
};

/// Returns the class with the highest logit.
Prediction choose_class(const ClassScores& scores);

}  // namespace impasto
