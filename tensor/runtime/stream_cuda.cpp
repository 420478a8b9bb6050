#include "tensor/runtime/stream_cuda.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/error.h"
#include "tensor/device.h"
#include "tensor/profiling/scopes.h"
#include "tensor/runtime/device_properties.h"
#include "tensor/runtime/side_stream.h"
#include "tensor/runtime/stream.h"

namespace impasto::cuda {
namespace {

int selected_index = 0;
bool is_device_in_use = false;

std::string format_cuda_version(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

std::shared_ptr<CUevent_st> make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return {event, cudaEventDestroy};
}

/// A ring of pinned staging buffers for uploads. A copy from pageable memory may block until its stream is idle,
/// whereas a copy from pinned memory is asynchronous. The host blocks only when the ring is full.
class PinnedRing {
 public:
  /// `from` may be reused on return.
  void upload(void* to, const void* from, size_t bytes, cudaStream_t stream) {
    const std::lock_guard lock(mutex_);
    for (size_t offset = 0; offset < bytes; offset += kBufferBytes) {
      const size_t chunk_bytes = std::min(kBufferBytes, bytes - offset);
      const Buffer& buffer = acquire_buffer();
      std::memcpy(buffer.memory, static_cast<const char*>(from) + offset, chunk_bytes);
      check(
          cudaMemcpyAsync(static_cast<char*>(to) + offset, buffer.memory, chunk_bytes, cudaMemcpyHostToDevice, stream),
          "uploading");
      check(cudaEventRecord(buffer.copied.get(), stream), "recording an event");
    }
  }

 private:
  static constexpr size_t kBufferBytes = 2 << 20;
  static constexpr size_t kBufferCount = 32;  // Holds all inputs of a step with 256 images at 224 px.

  struct Buffer {
    void* memory = nullptr;
    std::shared_ptr<CUevent_st> copied;
  };

  const Buffer& acquire_buffer() {
    Buffer& buffer = buffers_[next_index_++ % kBufferCount];
    if (buffer.memory == nullptr) {
      buffer.copied = make_event(cudaEventDisableTiming);
      check(cudaMallocHost(&buffer.memory, kBufferBytes), "pinning memory");
    }
    check(cudaEventSynchronize(buffer.copied.get()), "waiting for the GPU");  // Returns if it was never recorded.
    return buffer;
  }

  std::mutex mutex_;
  std::array<Buffer, kBufferCount> buffers_;
  size_t next_index_ = 0;
};

class CudaStream : public Stream {
 public:
  CudaStream() {
    set_thread_device();
    check(cudaGetDeviceProperties(&properties, selected_index), "reading the GPU's properties");
    check(cudaStreamCreateWithFlags(&active_stream, cudaStreamNonBlocking), "creating a stream");
    check(cudaStreamCreateWithFlags(&upload_stream_, cudaStreamNonBlocking), "creating a stream");
    check(cudaStreamCreateWithFlags(&inactive_stream_, cudaStreamNonBlocking), "creating a stream");
    dependency_event_ = make_event(cudaEventDisableTiming);
    fence_event_ = make_event(cudaEventDisableTiming);
    is_device_in_use = true;
  }

  /// CUDA keeps the current device per thread.
  static void set_thread_device() {
    thread_local const cudaError_t status = cudaSetDevice(selected_index);
    check(status, "selecting the GPU");
  }

  void* allocate(size_t bytes) override {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // Clears the error, which the next launch would otherwise report.
      return nullptr;
    }
    check(status, "allocating");
    return memory;
  }

  void release(void* memory) override { cudaFree(memory); }

  void copy(void* to, const void* from, size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, active_stream), "copying");
  }

  void fill(void* memory, uint8_t value, size_t bytes) override {
    check(cudaMemsetAsync(memory, value, bytes, active_stream), "filling");
  }

  void upload(void* to, const void* from, size_t bytes) override { pinned_.upload(to, from, bytes, active_stream); }

  void upload_async(void* to, const void* from, size_t bytes) override {
    check(cudaStreamWaitEvent(upload_stream_, fence_event_.get()), "ordering an upload");
    pinned_.upload(to, from, bytes, upload_stream_);
    wait_stream(active_stream, upload_stream_);
  }

  void fence() override { check(cudaEventRecord(fence_event_.get(), active_stream), "recording an event"); }

  void download(void* to, const void* from, size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, active_stream), "downloading");
    synchronize();
  }

  void synchronize() override { check(cudaStreamSynchronize(active_stream), "waiting for the GPU"); }

  std::function<double()> time(const Launch& run) override {
    const auto start = make_event(cudaEventDefault);
    const auto stop = make_event(cudaEventDefault);
    check(cudaEventRecord(start.get(), active_stream), "recording an event");
    run();
    check(cudaEventRecord(stop.get(), active_stream), "recording an event");
    return [start, stop] {
      float milliseconds = 0;
      check(cudaEventSynchronize(stop.get()), "waiting for the GPU");
      check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "reading a timer");
      return milliseconds / 1e3;
    };
  }

  std::string describe() const override {
    int runtime_version = 0;
    check(cudaRuntimeGetVersion(&runtime_version), "reading the CUDA version");
    return fmt::format("{} (sm_{}{}, {} GiB, CUDA {})", properties.name, properties.major, properties.minor,
                       properties.totalGlobalMem >> 30, format_cuda_version(runtime_version));
  }

  void switch_stream(StreamSwitch action) {
    if (action == StreamSwitch::to_side) wait_stream(inactive_stream_, active_stream);
    if (action == StreamSwitch::join && has_forked_) wait_stream(active_stream, inactive_stream_);
    if (action != StreamSwitch::join) std::swap(active_stream, inactive_stream_);
    has_forked_ = action != StreamSwitch::join;
  }

  cudaStream_t active_stream = nullptr;  ///< Receives the launches. switch_stream() swaps it with inactive_stream_.
  cudaDeviceProp properties{};

 protected:
  void submit(const LaunchInfo& info, const Launch& run) override {
    push_range(info.name);
    run();
    pop_range();
    check(cudaGetLastError(), info.name);
  }

  Launch instantiate_graph(std::vector<RecordedLaunch> launches) override {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(active_stream, cudaStreamCaptureModeThreadLocal), "starting a capture");
    const std::pair streams(active_stream, inactive_stream_);
    try {
      for (const RecordedLaunch& recorded : launches) submit(recorded.info, recorded.run);
    } catch (...) {
      std::tie(active_stream, inactive_stream_) = streams;
      has_forked_ = false;
      cudaStreamEndCapture(active_stream, &graph);
      throw;
    }
    check(cudaStreamEndCapture(active_stream, &graph), "ending a capture");
    const std::shared_ptr<CUgraph_st> owned_graph(graph, cudaGraphDestroy);
    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiate(&instance, graph, 0), "instantiating a graph");
    // The launches are retained because they own the library plans that the graph runs.
    return [this, owned_instance = std::shared_ptr<CUgraphExec_st>(instance, cudaGraphExecDestroy),
            retained = std::move(launches)] {
      check(cudaGraphLaunch(owned_instance.get(), active_stream), "replaying a graph");
    };
  }

 private:
  void wait_stream(cudaStream_t waiting_stream, cudaStream_t awaited_stream) const {
    check(cudaEventRecord(dependency_event_.get(), awaited_stream), "recording an event");
    check(cudaStreamWaitEvent(waiting_stream, dependency_event_.get()), "waiting for an event");
  }

  cudaStream_t upload_stream_ = nullptr, inactive_stream_ = nullptr;
  std::shared_ptr<CUevent_st> fence_event_, dependency_event_;
  bool has_forked_ = false;
  PinnedRing pinned_;
};

/// Returns the latest CUDA version that the driver supports, or 0 if there is no driver.
int get_driver_version() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

CudaStream& get_cuda_stream() {
  static auto* stream = new CudaStream;  // Never destroyed: the CUDA runtime may shut down first.
  CudaStream::set_thread_device();
  return *stream;
}

}  // namespace

void check(cudaError_t status, const char* description) {
  if (status == cudaSuccess) return;
  require<OutOfMemory>(status != cudaErrorMemoryAllocation, "the GPU is out of memory ({})", description);
  fail("CUDA error ({}): {}", description, cudaGetErrorString(status));
}

Stream& get_device_stream() { return get_cuda_stream(); }

const DeviceProperties& get_device_properties() {
  const cudaDeviceProp& gpu = get_cuda_stream().properties;
  static const DeviceProperties properties{gpu.multiProcessorCount,
                                           IMPASTO_BUILT_FOR_HOPPER && gpu.major == 9 && gpu.minor == 0};
  return properties;
}

void switch_stream(StreamSwitch action) { get_cuda_stream().switch_stream(action); }

cudaStream_t get_current_stream() { return get_cuda_stream().active_stream; }

std::string get_unavailable_reason() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    if (get_driver_version() == 0) return "there is no NVIDIA driver";
    return fmt::format("the NVIDIA driver supports CUDA {}, and this build needs CUDA {}",
                       format_cuda_version(get_driver_version()), CUDART_VERSION / 1000);
  }
  if (status != cudaSuccess) return cudaGetErrorString(status);
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, selected_index),
        "querying the compute capability");
  return major < 8 ? "the GPU is older than Ampere (sm_80)" : "";
}

bool has_driver_error() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  return status != cudaSuccess && status != cudaErrorNoDevice && status != cudaErrorStubLibrary &&
         get_driver_version() != 0;
}

int get_device_count() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "counting GPUs");
  return count;
}

void set_device(int index) {
  const int count = get_device_count();
  require<UsageError>(index >= 0 && index < count, "GPU index {} is out of range: the GPU count is {}", index, count);
  require<UsageError>(!is_device_in_use || index == selected_index,
                      "cannot use GPU {}: a process uses one GPU, and this one already uses cuda:{}", index,
                      selected_index);
  selected_index = index;
}

int get_device_index() { return selected_index; }

}  // namespace impasto::cuda
