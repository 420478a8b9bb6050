#pragma once

#include <span>

#include "models/detection/faster_rcnn.h"
#include "pipelines/inference/detector_file.h"
#include "pipelines/inference/frozen_backbone.h"

namespace impasto {

/// Converts uint8 `pixels` on the device to the input of `network`. `frozen_backbone` is null if `network` includes its
/// backbone.
Variable to_detector_input(const Detector& network, const FrozenBackbone* frozen_backbone, const Tensor& pixels,
                           DType precision);

/// Runs a detector on images of any size.
class TrainedDetector {
 public:
  /// Drops boxes with a score <= `score_threshold`. The default is the value that evaluation expects. If `file` has
  /// only a ViT's heads, the ViT is loaded from `backbone` or else by its stored name, which is collective, and
  /// `observer` follows its download.
  TrainedDetector(const ModelFile& file, const Runtime& runtime, float score_threshold = Detector::kScoreThreshold,
                  Observer* observer = nullptr, const std::string& backbone = "");
  /// Borrows `network`, which must outlive this object, and be in evaluation mode whenever it is used. Takes the class
  /// names and category ids from `data`.
  TrainedDetector(const Detector& network, const Dataset& data, const ResizePolicy& resize_policy,
                  const Runtime& runtime, float score_threshold = Detector::kScoreThreshold,
                  std::shared_ptr<FrozenBackbone> frozen_backbone = {});

  /// Keeps a frozen ViT's tokens on disk, for images that will be seen again. `observer` must outlive this object.
  void enable_token_cache(Observer& observer);

  /// Returns a detector that shares this one's networks.
  TrainedDetector with_score_threshold(float score_threshold) const {
    TrainedDetector detector = *this;
    detector.score_threshold_ = score_threshold;
    return detector;
  }

  const std::vector<std::string>& classes() const { return classes_; }
  /// Returns each class's category id in `data` or, if `data` lacks the class, its id in the training annotations.
  std::vector<int64_t> get_category_ids(const Dataset& data) const;

  /// Returns detections by descending score, in pixels of the EXIF-oriented image. Throws UnreadableFile.
  std::vector<Detection> detect(const fs::path& file) const;
  std::vector<Detection> detect(const Image& image) const;

  /// Calls on_result(sample index, detections) for each readable file, in order, on the calling thread. If `on_result`
  /// throws UnreadableFile, that file is skipped too.
  void predict(std::span<const Sample> samples,
               const std::function<void(size_t, const std::vector<Detection>&)>& on_result, Observer& observer) const;

  /// Images of equal padded size per batch in predict(): 1 on the CPU, where each thread runs its own batch, else 8.
  int batch_size;

 private:
  struct Input {
    Size original;
    Image decoded;
    Tensor tokens;  ///< Replaces `decoded` if uses_host_tokens().
  };

  bool uses_host_tokens() const { return frozen_backbone_ && frozen_backbone_->uses_host_tokens(); }
  kernels::Detections run_network(const std::vector<Input>& inputs) const;
  Input read_input(const fs::path& file) const;
  std::vector<std::vector<Detection>> detect(const std::vector<Input>& inputs) const;

  Runtime runtime_;
  std::vector<std::string> classes_;
  std::vector<int64_t> category_ids_;
  ResizePolicy resize_policy_;
  float score_threshold_;
  std::shared_ptr<const Detector> owned_network_;  ///< Null if the network is borrowed.
  const Detector* network_;
  std::shared_ptr<FrozenBackbone> frozen_backbone_;  ///< Null if the network includes its backbone.
};

}  // namespace impasto
