#include "pipelines/onnx/tagging_head.h"

namespace impasto {
namespace {

/// A value of a graph, with the ops that compute_head_scores() applies to a Variable.
struct GraphValue {
  OnnxGraph* graph = nullptr;
  std::string name;

  GraphValue apply(const std::string& op, std::vector<std::string> operands = {},
                   const OnnxGraph::Attributes& attributes = {}) const {
    operands.insert(operands.begin(), name);
    return {graph, graph->add_node(op, operands, attributes)};
  }

  GraphValue operator+(const GraphValue& other) const { return apply("Add", {other.name}); }
  GraphValue operator-(const GraphValue& other) const { return apply("Sub", {other.name}); }
  GraphValue operator*(const GraphValue& other) const { return apply("Mul", {other.name}); }
  GraphValue operator/(const GraphValue& other) const { return apply("Div", {other.name}); }
  GraphValue operator+(float other) const { return apply("Add", {graph->add_scalar(other)}); }
  GraphValue operator*(float other) const { return apply("Mul", {graph->add_scalar(other)}); }
};

GraphValue l2_normalize(const GraphValue& x) { return x.apply("LpNormalization"); }
GraphValue log(const GraphValue& x) { return x.apply("Log"); }
GraphValue sigmoid(const GraphValue& x) { return x.apply("Sigmoid"); }
GraphValue softmax(const GraphValue& x) { return x.apply("Softmax"); }
GraphValue log_softmax(const GraphValue& x) { return x.apply("LogSoftmax"); }

GraphValue clamp(const GraphValue& x, float min, float max) {
  return x.apply("Clip", {x.graph->add_scalar(min), x.graph->add_scalar(max)});
}

GraphValue sum(const GraphValue& x, int axis, bool keepdim) {
  return x.apply("ReduceSum", {x.graph->add_integers({axis})}, {{"keepdims", keepdim ? 1 : 0}});
}

GraphValue linear(const GraphValue& x, const GraphValue& weight) {
  return x.apply("Gemm", {weight.name}, {{"transB", 1}});
}

GraphValue linear(const GraphValue& x, const GraphValue& weight, const GraphValue& bias) {
  return linear(x, weight) + bias;
}

}  // namespace

TaggingHeadValues add_tagging_head(OnnxGraph& graph, const TaggingHead& head, const std::string& embeddings) {
  HeadParameters<GraphValue> constants;
  const auto add_constant = [&](const char* key, GraphValue& value, const Tensor& tensor) {
    value = {&graph, graph.add_constant(tensor, key)};
  };
  visit_head_parameters(add_constant, constants, head.parameters());
  const HeadScores scores = compute_head_scores(constants, head.is_multi_label(), GraphValue{&graph, embeddings});
  return {scores.logits.name, scores.confidences.name};
}

}  // namespace impasto
