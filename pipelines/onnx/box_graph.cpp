#include "pipelines/onnx/box_graph.h"

#include <cmath>

namespace impasto {

using Value = BoxGraph::Value;
using Integers = OnnxGraph::Integers;

BoxGraph::BoxGraph(OnnxGraph& graph, const Value& image_sizes)
    : graph_(graph), limits_(graph.add_node("Gather", {reshape(image_sizes, {2}), graph.add_integers({1, 0, 1, 0})})) {}

Value BoxGraph::reshape(const Value& x, const Integers& shape) {
  return graph_.add_node("Reshape", {x, graph_.add_integers(shape)});
}

Value BoxGraph::decode(const Value& boxes, const Value& deltas, const kernels::BoxCoder& coder) {
  const Value sizes = get_sizes(boxes);
  const Value offsets = graph_.add_node("Mul", {apply("Div", narrow(deltas, 0, 2), coder.center_weight), sizes});
  const Value factors = graph_.add_node("Exp", {apply("Div", narrow(deltas, 2, 2), coder.size_weight)});
  const Value decoded = from_centers(graph_.add_node("Add", {get_centers(boxes), offsets}),
                                     graph_.add_node("Mul", {apply("Min", factors, 1000.0F / 16), sizes}));
  return graph_.add_node("Min", {graph_.add_node("Relu", {decoded}), limits_});
}

Value BoxGraph::scale(const Value& boxes, float factor) {
  return from_centers(get_centers(boxes), apply("Mul", get_sizes(boxes), factor));
}

Value BoxGraph::roi_align(const std::vector<Value>& levels, const Value& boxes, const kernels::RoiAlignConfig& config) {
  constexpr float kMaxSpan = 28 * (1 - 7e-7F);  // As in kernels::MakeBoxRois.
  const Value image_indices =
      graph_.add_node("Expand", {graph_.add_integers({0}), graph_.add_node("Shape", {boxes}, {{"end", 1}})});
  const Value areas = graph_.add_node("ReduceProd", {get_sizes(boxes)}, {{"axes", Integers{1}}});
  const Value edges = reshape(graph_.add_node("Sqrt", {areas}), {-1, 1, 1, 1});
  Value crops;
  for (float stride = config.finest_stride; const Value& level : levels) {
    const Value level_crops =
        graph_.add_node("RoiAlign", {level, boxes, image_indices},
                        {{"coordinate_transformation_mode", config.aligned ? "half_pixel" : "output_half_pixel"},
                         {"output_height", config.output_size},
                         {"output_width", config.output_size},
                         {"sampling_ratio", config.sampling_ratio},
                         {"spatial_scale", 1 / stride}});
    crops = crops.empty() ? level_crops
                          : graph_.add_node("Where", {apply("Less", edges, kMaxSpan * stride / 2), crops, level_crops});
    stride *= 2;
  }
  return crops;
}

Value BoxGraph::select_top(const Value& scores, int count) {
  const Value k = graph_.add_node("Min", {graph_.add_node("Shape", {scores}), graph_.add_integers({count})});
  return graph_.add_multi_output_node("TopK", {scores, k}, 2).back();
}

BoxGraph::Detections BoxGraph::suppress(const Value& boxes, const Value& scores, float score_threshold,
                                        const kernels::NmsConfig& config) {
  const Value short_edges = graph_.add_node("ReduceMin", {get_sizes(boxes)}, {{"axes", Integers{2}}, {"keepdims", 0}});
  const Value masked =
      graph_.add_node("Where", {apply("Less", short_edges, config.min_size), graph_.add_scalar(-INFINITY), scores});
  // Each list is a batch element with one class, since the op's classes would share their boxes.
  const Value kept = graph_.add_node("NonMaxSuppression",
                                     {boxes, reshape(masked, {0, 1, -1}), graph_.add_integers({config.capacity}),
                                      graph_.add_scalar(config.iou_threshold), graph_.add_scalar(score_threshold)});
  const Value positions = graph_.add_node("Gather", {kept, graph_.add_integers({0, 2})}, {{"axis", 1}});
  const Value best = graph_.add_node(
      "Gather", {positions, select_top(graph_.add_node("GatherND", {scores, positions}), config.capacity)});
  return {graph_.add_node("GatherND", {boxes, best}), graph_.add_node("GatherND", {scores, best}),
          graph_.add_node("Squeeze", {narrow(best, 0, 1), graph_.add_integers({1})})};
}

Value BoxGraph::apply(const char* op, const Value& x, float scalar) {
  return graph_.add_node(op, {x, graph_.add_scalar(scalar)});
}

Value BoxGraph::get_sizes(const Value& boxes) {
  return graph_.add_node("Sub", {narrow(boxes, 2, 2), narrow(boxes, 0, 2)});
}

Value BoxGraph::get_centers(const Value& boxes) {
  return apply("Div", graph_.add_node("Add", {narrow(boxes, 0, 2), narrow(boxes, 2, 2)}), 2);
}

Value BoxGraph::from_centers(const Value& centers, const Value& sizes) {
  const Value half_sizes = apply("Div", sizes, 2);
  return graph_.add_node("Concat",
                         {graph_.add_node("Sub", {centers, half_sizes}), graph_.add_node("Add", {centers, half_sizes})},
                         {{"axis", -1}});
}

}  // namespace impasto
