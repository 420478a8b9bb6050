// Whether and how a frozen transformer runs with 8-bit matrix products. docs/transformers.md has the scheme.
#pragma once

#include "pipelines/common/runtime.h"

namespace impasto {

class Module;

/// Returns whether `runtime` allows 8-bit products, and its device is a CPU on which they are the fastest.
bool uses_quantization(const Runtime& runtime);

/// Returns `runtime` with the dtype of a frozen transformer's activations: float32, unless it multiplies in bfloat16.
Runtime get_transformer_runtime(const Runtime& runtime);

/// Returns "fp32", "bf16" or "int8-" and the version of the scheme. A frozen transformer's results under one tag differ
/// only by rounding, so the tag can be part of a cache key.
std::string get_numerics_tag(const Runtime& runtime);

/// If uses_quantization(runtime), calls TransformerBlock::quantize() on each block in `root`. From then on, `root` is
/// for inference only: it cannot be trained, saved or exported. If it is called before load(), the float32 weights of
/// only one block are in memory at a time.
void quantize_transformers(Module& root, const Runtime& runtime);

}  // namespace impasto
