// The ops of transformers. Tokens are {batch_size, token_count, width} in the graph too.
#include <cmath>

#include "pipelines/onnx/tracer.h"

namespace impasto {

using Integers = OnnxGraph::Integers;

void OnnxTracer::layer_norm(const std::string& name, const Tensor& x, const Tensor& weight, const Tensor& bias,
                            float epsilon, const Tensor& y) {
  // A feature map is NCHW in the graph, and the op normalizes the last axis.
  const auto transpose_map = [&](const std::string& value, const Integers& axes) {
    return x.shape().rank() == 4 ? graph_.add_node("Transpose", {value}, {{"perm", axes}}) : value;
  };
  const std::string normalized =
      graph_.add_node("LayerNormalization",
                      {transpose_map(get_value_name(x), {0, 2, 3, 1}), graph_.add_constant(weight, name + ".weight"),
                       graph_.add_constant(bias, name + ".bias")},
                      {{"epsilon", epsilon}});
  define(y, transpose_map(normalized, {0, 3, 1, 2}));
}

void OnnxTracer::attention(const Tensor& queries, const Tensor& keys_and_values, int head_count, const Tensor& y) {
  const int width = y.size(-1), head_size = width / head_count;
  const auto split_heads = [&](const Tensor& source, int first_channel, const Integers& axes) {
    const std::string heads =
        graph_.add_node("Reshape", {graph_.add_channel_slice(get_value_name(source), first_channel, width),
                                    graph_.add_integers({0, 0, head_count, head_size})});
    return graph_.add_node("Transpose", {heads}, {{"perm", axes}});
  };
  const Tensor& source = keys_and_values ? keys_and_values : queries;
  const Integers heads_first{0, 2, 1, 3};
  std::string value = graph_.add_node(
      "MatMul", {split_heads(queries, 0, heads_first), split_heads(source, source.size(-1) - 2 * width, {0, 2, 3, 1})});
  value = graph_.add_node("Div", {value, graph_.add_scalar(std::sqrt(static_cast<float>(head_size)))});
  value = graph_.add_node(
      "MatMul", {graph_.add_node("Softmax", {value}), split_heads(source, source.size(-1) - width, heads_first)});
  value = graph_.add_node("Transpose", {value}, {{"perm", heads_first}});
  define(y, graph_.add_node("Reshape", {value, graph_.add_integers({0, 0, width})}));
}

void OnnxTracer::swiglu(const Tensor& x, const Tensor& y) {
  const int width = y.size(-1);
  const std::string gate = graph_.add_channel_slice(get_value_name(x), 0, width);
  const std::string silu = graph_.add_node("Mul", {gate, graph_.add_node("Sigmoid", {gate})});
  define(y, graph_.add_node("Mul", {silu, graph_.add_channel_slice(get_value_name(x), width, width)}));
}

void OnnxTracer::flatten_to_tokens(const Tensor& x, const Tensor& y) {
  const std::string channels = graph_.add_node("Reshape", {get_value_name(x), graph_.add_integers({0, 0, y.size(1)})});
  define(y, graph_.add_node("Transpose", {channels}, {{"perm", Integers{0, 2, 1}}}));
}

void OnnxTracer::select_token(const Tensor& x, int index, const Tensor& y) {
  const std::string token = graph_.add_node("Gather", {get_value_name(x), graph_.add_integers({index})}, {{"axis", 1}});
  define(y, graph_.add_node("Flatten", {token}));
}

void OnnxTracer::repeat_token(const Tensor& token, const Tensor& x, const Tensor& y) {
  const std::string batch_size = graph_.add_node("Shape", {get_value_name(x)}, {{"end", 1}});
  const std::string shape = graph_.add_node("Concat", {batch_size, graph_.add_integers({1, 1})}, {{"axis", 0}});
  define(y, graph_.add_node("Expand", {graph_.add_constant(token, "token"), shape}));
}

void OnnxTracer::concat_tokens(const Tensor& a, const Tensor& b, const Tensor& y) {
  define(y, graph_.add_node("Concat", {get_value_name(a), get_value_name(b)}, {{"axis", 1}}));
}

void OnnxTracer::add_positions(const Tensor& x, const Tensor& positions, const Tensor& y) {
  define(y, graph_.add_node("Add", {get_value_name(x), graph_.add_constant(positions, "positions")}));
}

void OnnxTracer::add_residual(const Tensor& x, const Tensor& update, const Tensor& scale, const Tensor& y) {
  std::string value = get_value_name(update);
  if (scale) value = graph_.add_node("Mul", {value, graph_.add_constant(scale, "layer_scale")});
  define(y, add_epilogue(value, x, false));
}

}  // namespace impasto
