#include "pipelines/onnx/tracer.h"

#include <numbers>

#include "autograd/ops/elementwise.h"
#include "autograd/ops/shape.h"
#include "nn/module.h"

namespace impasto {
namespace {

using Integers = OnnxGraph::Integers;

Tensor to_oihw(const Tensor& weights) {
  const Shape& shape = weights.shape();
  return to_pytorch_layout({.shape = shape, .pytorch_shape = {shape[0], shape[3], shape[1], shape[2]}}, weights);
}

/// Returns the {output_size, input_size} matrix whose row i averages the inputs in adaptive pooling window i.
Tensor make_averaging_matrix(int output_size, int input_size) {
  std::vector<float> weights(output_size * input_size);
  for (int row = 0; row < output_size; ++row) {
    const int first = row * input_size / output_size,
              count = static_cast<int>(ceil_div((row + 1) * input_size, output_size)) - first;
    std::fill_n(&weights[row * input_size + first], count, 1 / static_cast<float>(count));
  }
  return Tensor::from_vector({output_size, input_size}, weights);
}

}  // namespace

Tensor OnnxTracer::make_placeholder(const std::string& value, const Shape& shape) {
  Tensor placeholder = Tensor::zeros(shape, DType::f32, Device::cpu);
  define(placeholder, value);
  return placeholder;
}

const std::string& OnnxTracer::get_value_name(const Tensor& x, const Shape& logical_shape) const {
  const auto it = values_.find(x.data_ptr());
  require(it != values_.end() && it->second.logical_element_count == logical_shape.element_count(),
          "cannot export this network: the feature map of shape {} comes from an op that is not traced", logical_shape);
  return it->second.value;
}

void OnnxTracer::convert_layout(const Tensor& x, const Tensor& y) {
  const auto it = values_.find(x.data_ptr());
  if (it != values_.end()) values_[y.data_ptr()] = {y, it->second.logical_element_count, it->second.value};
}

void OnnxTracer::conv(const Tensor& x, const Conv& layer, const Tensor& residual, const Tensor& y) {
  std::string value = get_value_name(x, layer.input);
  if (layer.upsample) value = add_upsampling(value, 2);
  int pad = layer.spec.pad;
  if (layer.padding_mode != kernels::PaddingMode::zero) {
    require(layer.padding_mode == kernels::PaddingMode::reflect,
            "cannot export {}: ONNX does not support its padding mode", layer.name);
    value =
        graph_.add_node("Pad", {value, graph_.add_integers({0, 0, pad, pad, 0, 0, pad, pad})}, {{"mode", "reflect"}});
    pad = 0;
  }
  const Tensor weights = layer.norm.scale ? scale_rows(layer.weights, layer.norm.scale).value() : layer.weights;
  const Tensor& bias = layer.norm.shift ? layer.norm.shift : layer.bias;
  std::vector inputs{value, graph_.add_constant(to_oihw(weights), layer.name + ".weight")};
  if (bias) inputs.push_back(graph_.add_constant(bias, layer.name + ".bias"));
  value = graph_.add_node("Conv", inputs,
                          {{"kernel_shape", Integers{weights.size(1), weights.size(2)}},
                           {"strides", Integers(2, layer.spec.stride)},
                           {"pads", Integers(4, pad)},
                           {"group", layer.spec.groups}});
  values_[y.data_ptr()] = {y, layer.output.element_count(), add_epilogue(value, residual, layer.spec.relu)};
}

void OnnxTracer::linear(const std::string& name, const Tensor& x, const Tensor& weight, const Tensor& bias,
                        kernels::Activation activation, const Tensor& y) {
  require(x.shape().rank() == 2 || x.shape().rank() == 3,
          "cannot export {}: its input has shape {}, expected rank 2 or 3", name, x.shape());
  std::string value = get_value_name(x);
  if (x.shape().rank() == 2) {
    // In the graph, a pooled feature map still has its two spatial axes of size 1.
    std::vector inputs{graph_.add_node("Flatten", {value}), graph_.add_constant(weight, name + ".weight")};
    if (bias) inputs.push_back(graph_.add_constant(bias, name + ".bias"));
    value = graph_.add_node("Gemm", inputs, {{"transB", 1}});
  } else {
    value = graph_.add_node("MatMul", {value, graph_.add_constant(transpose(weight, 0, 1).value(), name + ".weight")});
    if (bias) value = graph_.add_node("Add", {value, graph_.add_constant(bias, name + ".bias")});
  }
  define(y, add_activation(value, activation));
}

void OnnxTracer::max_pool(const Tensor& x, const kernels::Window& window, const Tensor& y) {
  define(y, graph_.add_node("MaxPool", {get_value_name(x)},
                            {{"kernel_shape", Integers(2, window.size)},
                             {"strides", Integers(2, window.stride)},
                             {"pads", Integers(4, window.pad)},
                             {"ceil_mode", window.ceil_mode ? 1 : 0}}));
}

void OnnxTracer::upsample(const Tensor& x, int factor, const Tensor& addend, const Tensor& y) {
  define(y, add_epilogue(add_upsampling(get_value_name(x), static_cast<float>(factor)), addend, false));
}

/// ONNX has no adaptive pooling op, so the rows and then the columns are averaged by a MatMul.
void OnnxTracer::adaptive_avg_pool(const Tensor& x, const Tensor& y) {
  std::string value = get_value_name(x);
  for (const int axis : {1, 2}) {
    value = graph_.add_node("MatMul", {graph_.add_constant(make_averaging_matrix(y.size(axis), x.size(axis))), value});
    value = graph_.add_node("Transpose", {value}, {{"perm", Integers{0, 1, 3, 2}}});
  }
  define(y, value);
}

void OnnxTracer::global_avg_pool(const Tensor& x, const Tensor& y) {
  define(y, graph_.add_node("GlobalAveragePool", {get_value_name(x)}));
}

void OnnxTracer::local_response_norm(const Tensor& x, const Tensor& y) {
  define(y,
         graph_.add_node("LRN", {get_value_name(x)}, {{"size", 5}, {"alpha", 1e-4F}, {"beta", 0.75F}, {"bias", 1.0F}}));
}

/// In the graph, the mean and standard deviation form one {batch_size, channels, 2, 1} value.
void OnnxTracer::statistics(const Tensor& x, const kernels::Statistics& y) {
  const Moments moments = add_moments(get_value_name(x), y.config);
  define(y.mean_std, graph_.add_node("Concat", {moments.mean, moments.stddev}, {{"axis", 2}}));
}

void OnnxTracer::normalize(const Tensor& x, const kernels::NormConfig& config, const kernels::AffineParams& affine,
                           const Tensor& residual, bool relu, const Tensor& y) {
  std::string value = get_value_name(x);
  if (affine.mean_std) {
    const auto gather_row = [&](int index) {
      return graph_.add_node("Gather", {get_value_name(affine.mean_std), graph_.add_integers({index})}, {{"axis", 2}});
    };
    const Moments input_moments = add_moments(value, config);
    const std::string gain = graph_.add_node("Div", {gather_row(1), input_moments.stddev});
    value = graph_.add_node("Mul", {graph_.add_node("Sub", {value, input_moments.mean}), gain});
    value = graph_.add_node("Add", {value, gather_row(0)});
  } else {
    require(config.per_image && !config.unbiased, "cannot export a batch norm in training mode");
    value = graph_.add_node("InstanceNormalization",
                            {value, graph_.add_constant(affine.scale), graph_.add_constant(affine.shift)},
                            {{"epsilon", config.epsilon}});
  }
  define(y, add_epilogue(value, residual, relu));
}

std::string OnnxTracer::add_upsampling(const std::string& value, float factor) {
  return graph_.add_node("Resize",
                         {value, "", graph_.add_constant(Tensor::from_vector<float>({4}, {1, 1, factor, factor}))},
                         {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
}

std::string OnnxTracer::add_epilogue(std::string value, const Tensor& residual, bool relu) {
  if (residual) value = graph_.add_node("Add", {value, get_value_name(residual)});
  return relu ? graph_.add_node("Relu", {value}) : value;
}

/// Opset 17 has no Gelu op.
std::string OnnxTracer::add_activation(const std::string& value, kernels::Activation activation) {
  using enum kernels::Activation;
  if (activation == none || activation == relu) return add_epilogue(value, {}, activation == relu);
  const auto apply = [&](const char* op, const std::string& x, float scalar) {
    return graph_.add_node(op, {x, graph_.add_scalar(scalar)});
  };
  std::string gate;
  if (activation == gelu) {
    gate = graph_.add_node("Erf", {apply("Div", value, std::numbers::sqrt2_v<float>)});
  } else {
    const std::string cubic = graph_.add_node("Add", {value, apply("Mul", apply("Pow", value, 3), 0.044715F)});
    gate = graph_.add_node("Tanh", {apply("Mul", cubic, std::sqrt(2 / std::numbers::pi_v<float>))});
  }
  return graph_.add_node("Mul", {apply("Mul", value, 0.5F), apply("Add", gate, 1)});
}

OnnxTracer::Moments OnnxTracer::add_moments(const std::string& value, const kernels::NormConfig& config) {
  constexpr int kFloat = 1;  // onnx::TensorProto::FLOAT.
  const OnnxGraph::Attributes spatial_axes{{"axes", Integers{2, 3}}};
  const std::string mean = graph_.add_node("ReduceMean", {value}, spatial_axes);
  const std::string sum_of_squares =
      graph_.add_node("ReduceSumSquare", {graph_.add_node("Sub", {value, mean})}, spatial_axes);
  std::string count = graph_.add_node("ReduceProd", {graph_.add_node("Shape", {value}, {{"start", 2}})});
  count = graph_.add_node("Cast", {count}, {{"to", kFloat}});
  if (config.unbiased) count = graph_.add_node("Sub", {count, graph_.add_scalar(1)});
  const std::string variance = graph_.add_node("Div", {sum_of_squares, count});
  return {mean, graph_.add_node("Sqrt", {graph_.add_node("Add", {variance, graph_.add_scalar(config.epsilon)})})};
}

}  // namespace impasto
