#pragma once

#include "tensor/tensor.h"

namespace impasto::kernels {

/// Returns the self-attention of {batch_size, token_count, 3 * width} `qkv`, for inference. For float32 CPU heads of
/// size 64, its products are of 16-bit integers, with a relative error of about 1e-3. Otherwise it calls attention().
Tensor quantized_attention(const Tensor& qkv, int head_count);

}  // namespace impasto::kernels
