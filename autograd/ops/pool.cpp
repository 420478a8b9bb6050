#include "autograd/ops/pool.h"

#include "autograd/tracer.h"

namespace impasto {
namespace {

Variable make_pool_result(const kernels::MaxPoolResult& pooled, const Variable& x, const Window& window) {
  return Variable::result(pooled.values, {x},
                          [x_edge = x.gradient_edge(), argmax = pooled.argmax, shape = x.shape(), window](
                              const Tensor& dy) { x_edge.add(kernels::max_pool_backward(dy, argmax, shape, window)); });
}

}  // namespace

Variable max_pool(const Variable& x, const Window& window) {
  const kernels::MaxPoolResult pooled = kernels::max_pool(x.value(), window, x.needs_grad());
  if (Tracer* tracer = Tracer::active()) tracer->max_pool(x.value(), window, pooled.values);
  return make_pool_result(pooled, x, window);
}

Variable relu_max_pool(const Variable& x, const Window& window) {
  return make_pool_result(kernels::relu_max_pool(x.value(), window, x.needs_grad()), x, window);
}

Variable global_avg_pool(const Variable& x) {
  const Tensor y = kernels::global_avg_pool(x.value());
  if (Tracer* tracer = Tracer::active()) tracer->global_avg_pool(x.value(), y);
  return Variable::result(y, {x}, [x_edge = x.gradient_edge(), shape = x.shape(), dtype = x.dtype()](const Tensor& dy) {
    x_edge.add(kernels::global_avg_pool_backward(dy, shape, dtype));
  });
}

Variable adaptive_avg_pool(const Variable& x, int output_size) {
  require_nhwc("adaptive_avg_pool", x.value());
  if (x.shape()[1] == output_size && x.shape()[2] == output_size) return x;
  const Tensor y = kernels::adaptive_avg_pool(x.value(), output_size);
  if (Tracer* tracer = Tracer::active()) tracer->adaptive_avg_pool(x.value(), y);
  return Variable::result(y, {x}, [x_edge = x.gradient_edge(), shape = x.shape()](const Tensor& dy) {
    x_edge.add(kernels::adaptive_avg_pool_backward(dy, shape));
  });
}

Variable upsample(const Variable& x, int factor, const Variable& addend) {
  const Tensor y = kernels::upsample(x.value(), factor, addend.value());
  if (Tracer* tracer = Tracer::active()) tracer->upsample(x.value(), factor, addend.value(), y);
  return Variable::result(y, {x, addend},
                          [x_edge = x.gradient_edge(), addend_edge = addend.gradient_edge(), factor](const Tensor& dy) {
                            if (x_edge) x_edge.add(kernels::upsample_backward(dy, factor));
                            addend_edge.add(dy);
                          });
}

}  // namespace impasto
