#pragma once

#include "kernels/detection/boxes/boxes.h"
#include "kernels/detection/roi/roi.h"
#include "pipelines/onnx/graph.h"

namespace impasto {

/// Builds the ONNX counterparts of kernels/detection for one image. Boxes are values of shape {..., 4}, whose lengths
/// depend on the data.
class BoxGraph {
 public:
  using Value = std::string;
  /// {count, 4}, {count} and int64 {count}, by descending score.
  struct Detections {
    Value boxes, scores, labels;
  };

  /// `image_sizes` is {1, 2}: the unpadded height and width.
  BoxGraph(OnnxGraph& graph, const Value& image_sizes);

  Value narrow(const Value& x, int first, int count) { return graph_.add_channel_slice(x, first, count); }
  Value reshape(const Value& x, const OnnxGraph::Integers& shape);

  /// Applies `deltas` to `boxes`, with broadcasting, and clips the result to the image.
  Value decode(const Value& boxes, const Value& deltas, const kernels::BoxCoder& coder);
  Value scale(const Value& boxes, float factor);
  /// Returns {count, channels, bins, bins}. Each box is cropped from the level that its size selects.
  Value roi_align(const std::vector<Value>& levels, const Value& boxes, const kernels::RoiAlignConfig& config);

  /// Returns the indices of the `count` highest of `scores`, or of all if there are fewer.
  Value select_top(const Value& scores, int count);
  /// Applies NMS in each list of `boxes` {list_count, count, 4} with `scores` {list_count, count}, and returns the best
  /// of all lists. A label is the index of a list.
  Detections suppress(const Value& boxes, const Value& scores, float score_threshold, const kernels::NmsConfig& config);

 private:
  Value apply(const char* op, const Value& x, float scalar);
  Value get_sizes(const Value& boxes);
  Value from_centers(const Value& centers, const Value& sizes);
  Value get_centers(const Value& boxes);

  OnnxGraph& graph_;
  Value limits_;  ///< {4}: width, height, width, height.
};

}  // namespace impasto
