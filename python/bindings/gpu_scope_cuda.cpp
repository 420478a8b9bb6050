#include <bit>

#include "python/bindings/gpu_scope.h"
#include "tensor/runtime/stream_cuda.h"

namespace impasto::python {

namespace {

cudaError_t wait_stream(cudaStream_t waiting_stream, cudaStream_t awaited_stream) {
  cudaEvent_t event = nullptr;
  cudaError_t status = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  if (status != cudaSuccess) return status;
  status = cudaEventRecord(event, awaited_stream);
  if (status == cudaSuccess) status = cudaStreamWaitEvent(waiting_stream, event);
  cudaEventDestroy(event);  // CUDA frees it once it has completed.
  return status;
}

cudaStream_t to_stream(StreamHandle handle) { return std::bit_cast<cudaStream_t>(handle); }

}  // namespace

int get_gpu_index() { return cuda::get_device_index(); }

std::shared_ptr<void> enter_gpu_scope(std::optional<StreamHandle> stream) {
  int previous_device = 0;
  cuda::check(cudaGetDevice(&previous_device), "reading the current GPU");
  cuda::check(cudaSetDevice(get_gpu_index()), "selecting the GPU");
  cudaStream_t own_stream = cuda::get_current_stream();
  cuda::check(stream ? wait_stream(own_stream, to_stream(*stream)) : cudaDeviceSynchronize(),
              "waiting for the caller's stream");
  // A failed kernel's error is sticky, so the next CUDA call reports what this ignores.
  return {nullptr, [=](void* /*pointer*/) {
            stream ? wait_stream(to_stream(*stream), own_stream) : cudaDeviceSynchronize();
            if (previous_device != get_gpu_index()) cudaSetDevice(previous_device);
          }};
}

}  // namespace impasto::python
