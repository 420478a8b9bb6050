#pragma once

#include <cuda_runtime_api.h>

namespace impasto::cuda {

/// Returns the CUDA stream on which launches are currently queued.
cudaStream_t get_current_stream();

/// Returns the index of the GPU that select_gpu() chose.
int get_device_index();

/// Throws unless `status` is cudaSuccess. `description` names the call in the message.
void check(cudaError_t status, const char* description);

}  // namespace impasto::cuda
