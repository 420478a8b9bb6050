// The kernels behind impasto.ops, which documents them.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "autograd/ops.h"
#include "kernels/copy/copy.h"
#include "kernels/detection/nms/nms.h"
#include "kernels/top_k/top_k.h"
#include "python/bindings/bindings.h"
#include "python/bindings/call.h"
#include "python/bindings/gpu_scope.h"

namespace impasto::python {

namespace {

using OptionalVariable = std::optional<Variable>;
using VariablePair = std::pair<Variable, Variable>;

/// A differentiable input that keeps its gradient as the kernel wrote it. A leaf would convert and accumulate it, in
/// launches that a profile would show.
struct TrackedInput {
  Variable variable;
  std::shared_ptr<Tensor> gradient;
};

/// The tensors among an op's arguments.
struct Operands {
  void add(Variable& x) { variables.push_back(&x); }
  void add(OptionalVariable& x) {
    if (x) add(*x);
  }
  void add(std::vector<Variable>& list) {
    for (Variable& x : list) add(x);
  }
  void add(const auto& /*argument*/) {}

  /// Runs `function` in the order of the caller's `stream`, with operands that the kernels can read.
  void run(const char* op, std::optional<StreamHandle> stream, const std::function<void()>& function) const {
    constexpr uintptr_t kAlignment = 16;
    for (const Variable* x : variables) {
      if (x->device() != variables.front()->device()) {
        fail<UsageError>("{}: expected tensors on one device, got {} and {}", op, to_string(variables.front()->value()),
                         to_string(x->value()));
      }
    }
    Call().run(std::nullopt, [&] {
      std::shared_ptr<void> gpu_scope;
      if constexpr (kHasCuda) {
        if (!variables.empty() && variables.front()->device() == Device::cuda) gpu_scope = enter_gpu_scope(stream);
      }
      for (Variable* x : variables) {
        if (reinterpret_cast<uintptr_t>(x->value().data_ptr()) % kAlignment != 0) *x = x->value().clone();
      }
      function();
    });
  }

  std::vector<Variable*> variables;
};

/// Binds `function`, with the caller's stream as an additional first parameter.
template <class Result, class... Parameters>
void bind_op(nb::module_& module, const char* name, Result (*function)(Parameters...)) {
  module.def(name, [name, function](std::optional<StreamHandle> stream, std::decay_t<Parameters>... arguments) {
    Operands operands;
    (operands.add(arguments), ...);
    Result result;
    operands.run(name, stream, [&] { result = function(arguments...); });
    return result;
  });
}

TrackedInput track_input(const Variable& x) {
  const auto gradient = std::make_shared<Tensor>();
  const Variable leaf = x.detach().set_requires_grad();
  return {Variable::result(x.value(), {leaf}, [gradient](const Tensor& dy) { *gradient = dy; }), gradient};
}

std::vector<Variable> run_backward(const Variable& y, const Variable& dy, const std::vector<TrackedInput>& inputs) {
  y.backward(dy.value());
  std::vector<Variable> gradients;
  gradients.reserve(inputs.size());
  for (const auto& [x, gradient] : inputs)
    gradients.emplace_back(*gradient ? *gradient : Tensor::zeros(x.shape(), x.dtype(), x.device()));
  return gradients;
}

Variable run_attention(const Variable& q, const OptionalVariable& kv, int head_count) {
  return kv ? scaled_dot_product_attention(q, *kv, head_count) : scaled_dot_product_attention(q, head_count);
}

Variable run_layer_norm(const Variable& x, const OptionalVariable& weight, const OptionalVariable& bias,
                        float epsilon) {
  return layer_norm(x, weight.value_or(Variable()), bias.value_or(Variable()), epsilon);
}

Variable run_normalize(const Variable& x, const Variable& weight, const Variable& bias, float epsilon, bool per_image) {
  require<UsageError>(epsilon >= 0, "normalize: expected a non-negative epsilon, got {}", epsilon);
  return normalize(x, {.config = {.per_image = per_image, .epsilon = epsilon}, .shift = bias, .scale = weight});
}

Variable run_gelu(const Variable& x, bool uses_tanh) {
  return gelu(x, uses_tanh ? GeluApproximation::tanh : GeluApproximation::none);
}

Variable run_conv(const Variable& x, const Variable& weight, const OptionalVariable& bias, int stride, int padding) {
  if (bias) require_dtype("conv", "bias", bias->value(), DType::f32);
  return conv(x, {weight, bias.value_or(Variable())}, {.stride = stride, .pad = padding});
}

Variable run_max_pool(const Variable& x, int size, int padding) { return max_pool(x, {.size = size, .pad = padding}); }

Variable run_roi_align(const Levels& levels, const Variable& boxes, int output_size, int sampling_ratio, int stride,
                       bool aligned) {
  constexpr int kMaxStride = 1 << 16;
  require<UsageError>(stride >= 1 && stride <= kMaxStride, "roi_align: expected a stride from 1 to {}, got {}",
                      kMaxStride, stride);
  return roi_align(levels, boxes.value(), {output_size, sampling_ratio, stride, aligned});
}

VariablePair run_top_k(const Variable& scores, int k) {
  const kernels::TopKResult result = kernels::top_k(scores.value(), k);
  return {result.scores, result.indices};
}

/// The kernel expects each list in descending order of score.
VariablePair run_nms(const Variable& boxes, const Variable& scores, float iou_threshold) {
  const Shape& shape = scores.shape();
  require<UsageError>(
      shape.rank() == 2 && shape[1] <= kernels::kMaxTopK && boxes.shape() == Shape{shape[0], shape[1], 4},
      "nms: expected boxes {{lists, count, 4}} and scores {{lists, count}}, with a count of at most {}, "
      "got {} and {}",
      kernels::kMaxTopK, boxes.shape(), shape);
  require<UsageError>(iou_threshold >= 0 && iou_threshold <= 1, "nms: expected an iou_threshold from 0 to 1, got {}",
                      iou_threshold);
  require_dtype("nms", "boxes", boxes.value(), DType::f32);
  const kernels::TopKResult sorted = kernels::top_k(scores.value(), shape[1]);
  // A masked score has the index -1, and the kernel ignores its box.
  const Tensor indices = cast(relu(cast(sorted.indices, DType::f32)), DType::i32).value();
  const Tensor sorted_boxes = kernels::gather("nms", boxes.value(), indices.reshape({shape[0], shape[1], 1}));
  return {kernels::nms(sorted_boxes, sorted.scores, sorted.counts, iou_threshold), sorted.indices};
}

}  // namespace

void bind_ops(nb::module_& module) {
  nb::class_<TrackedInput>(module, "TrackedInput").def_ro("tensor", &TrackedInput::variable);
  bind_op(module, "track_input", track_input);
  bind_op(module, "backward", run_backward);
  bind_op(module, "attention", run_attention);
  bind_op(module, "layer_norm", run_layer_norm);
  bind_op(module, "normalize", run_normalize);
  bind_op(module, "style_statistics", style_statistics);
  bind_op(module, "adain", adain);
  bind_op(module, "gram", gram);
  bind_op(module, "softmax", softmax);
  bind_op(module, "log_softmax", log_softmax);
  bind_op(module, "gelu", run_gelu);
  bind_op(module, "conv", run_conv);
  bind_op(module, "max_pool", run_max_pool);
  bind_op(module, "roi_align", run_roi_align);
  bind_op(module, "top_k", run_top_k);
  bind_op(module, "nms", run_nms);
}

}  // namespace impasto::python
