#pragma once

#include "autograd/tracer.h"
#include "base/scoped_value.h"
#include "pipelines/onnx/graph.h"

namespace impasto {

/// While in scope, records the float32 CPU ops of the calling thread into `graph`, whose feature maps are NCHW. The
/// output of an op that does not call the tracer has no graph value, and its first use throws.
class OnnxTracer : public Tracer {
 public:
  explicit OnnxTracer(OnnxGraph& graph) : graph_(graph), active_scope_(active(), this) {}

  /// Returns a {1, size, size, 3} placeholder batch that is bound to the graph value `value`.
  Tensor make_placeholder(const std::string& value, int size) {
    return make_placeholder(value, Shape{1, size, size, 3});
  }
  Tensor make_placeholder(const std::string& value, const Shape& shape);
  const std::string& get_value_name(const Tensor& x) const { return get_value_name(x, x.shape()); }

  void convert_layout(const Tensor& x, const Tensor& y) override;
  void conv(const Tensor& x, const Conv& layer, const Tensor& residual, const Tensor& y) override;
  void linear(const std::string& name, const Tensor& x, const Tensor& weight, const Tensor& bias,
              kernels::Activation activation, const Tensor& y) override;
  void max_pool(const Tensor& x, const kernels::Window& window, const Tensor& y) override;
  void upsample(const Tensor& x, int factor, const Tensor& addend, const Tensor& y) override;
  void adaptive_avg_pool(const Tensor& x, const Tensor& y) override;
  void global_avg_pool(const Tensor& x, const Tensor& y) override;
  void local_response_norm(const Tensor& x, const Tensor& y) override;
  void statistics(const Tensor& x, const kernels::Statistics& y) override;
  void normalize(const Tensor& x, const kernels::NormConfig& config, const kernels::AffineParams& affine,
                 const Tensor& residual, bool relu, const Tensor& y) override;

  // Defined in tracer_tokens.cpp.
  void layer_norm(const std::string& name, const Tensor& x, const Tensor& weight, const Tensor& bias, float epsilon,
                  const Tensor& y) override;
  void attention(const Tensor& queries, const Tensor& keys_and_values, int head_count, const Tensor& y) override;
  void swiglu(const Tensor& x, const Tensor& y) override;
  void flatten_to_tokens(const Tensor& x, const Tensor& y) override;
  void select_token(const Tensor& x, int index, const Tensor& y) override;
  void repeat_token(const Tensor& token, const Tensor& x, const Tensor& y) override;
  void concat_tokens(const Tensor& a, const Tensor& b, const Tensor& y) override;
  void add_positions(const Tensor& x, const Tensor& positions, const Tensor& y) override;
  void add_residual(const Tensor& x, const Tensor& update, const Tensor& scale, const Tensor& y) override;

 private:
  struct TracedValue {
    Tensor tensor;  ///< Retained so that no other tensor reuses its address.
    int64_t logical_element_count;
    std::string value;
  };
  struct Moments {
    std::string mean, stddev;
  };

  const std::string& get_value_name(const Tensor& x, const Shape& logical_shape) const;
  void define(const Tensor& y, const std::string& value) { values_[y.data_ptr()] = {y, y.element_count(), value}; }
  std::string add_upsampling(const std::string& value, float factor);
  std::string add_epilogue(std::string value, const Tensor& residual, bool relu);
  std::string add_activation(const std::string& value, kernels::Activation activation);
  Moments add_moments(const std::string& value, const kernels::NormConfig& config);

  OnnxGraph& graph_;
  std::map<const void*, TracedValue> values_;
  ScopedValue<Tracer*> active_scope_;
};

}  // namespace impasto
