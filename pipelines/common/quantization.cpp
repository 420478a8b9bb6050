#include "pipelines/common/quantization.h"

#include "kernels/quantized/quantized_linear.h"
#include "models/transformer/encoder.h"

namespace impasto {

bool uses_quantization(const Runtime& runtime) {
  return runtime.allows_quantization && runtime.device == Device::cpu && kernels::has_fast_quantization();
}

Runtime get_transformer_runtime(const Runtime& runtime) {
  Runtime result = runtime;
  result.precision = uses_quantization(runtime)
                         ? DType::f32
                         : kernels::get_matmul_dtype(Tensor::empty({1}, runtime.precision, runtime.device));
  return result;
}

std::string get_numerics_tag(const Runtime& runtime) {
  return uses_quantization(runtime) ? "int8-1" : get_name(get_transformer_runtime(runtime).precision);
}

void quantize_transformers(Module& root, const Runtime& runtime) {
  if (!uses_quantization(runtime)) return;
  for (Module* module : root.modules()) {
    if (auto* block = dynamic_cast<TransformerBlock*>(module)) block->quantize();
  }
}

}  // namespace impasto
