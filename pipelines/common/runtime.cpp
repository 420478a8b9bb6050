#include "pipelines/common/runtime.h"

#include <charconv>

#include "base/parallel.h"
#include "distributed/collectives.h"
#include "kernels/conv/conv.h"

namespace impasto {
namespace {

/// Returns whether "auto" means the GPU. Throws if a GPU needs only a working driver: a job that was sized for it would
/// run for days on the CPU.
bool has_usable_gpu() {
  const std::string reason = get_gpu_unavailable_reason();
  if constexpr (kHasCuda) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    const bool is_hidden = visible != nullptr && (*visible == '\0' || *visible == '-');
    require(is_hidden || !cuda::has_driver_error(),
            "cannot use the GPU: {}. Update or repair the driver, or run on the CPU with --device cpu", reason);
  }
  return reason.empty();
}

Device choose_device(const std::string& name) {
  if (name == "cpu" || (name == "auto" && !has_usable_gpu())) return Device::cpu;
  int index = 0;
  const char* end = name.data() + name.size();
  const bool has_index =
      name.starts_with("cuda:") && name.size() > 5 && std::from_chars(name.data() + 5, end, index).ptr == end;
  require<UsageError>(name == "auto" || name == "cuda" || has_index,
                      "the device must be auto, cpu, cuda or cuda:N, not \"{}\"", name);
  // Depending on the launcher, a rank sees either all GPUs of its node or only the one assigned to it.
  if constexpr (kHasCuda) {
    if (!has_index && get_gpu_unavailable_reason().empty())
      index = get_process_group().local_rank % cuda::get_device_count();
  }
  select_gpu(index);
  return Device::cuda;
}

}  // namespace

Runtime Runtime::choose(const std::string& device, const std::string& precision) {
  require<UsageError>(precision == "auto" || precision == "fp32" || precision == "bf16",
                      "the precision must be auto, fp32 or bf16, not \"{}\"", precision);
  Runtime runtime{choose_device(device)};
  if (precision != "fp32") runtime.precision = kernels::get_fastest_dtype(runtime.device);
  runtime.allows_quantization = precision == "auto";
  require<UsageError>(precision != "bf16" || runtime.precision == DType::bf16,
                      "precision bf16 is not supported: this processor has no bfloat16 instructions");
  return runtime;
}

std::string Runtime::describe() const {
  const int thread_count = get_thread_count();
  const std::string detail = device == Device::cuda
                                 ? get_stream(device).describe()
                                 : fmt::format("{} thread{}", thread_count, thread_count == 1 ? "" : "s");
  return fmt::format("{}, {}, {}", get_name(device), detail, get_name(precision));
}

std::unique_lock<std::mutex> Runtime::lock_device() const {
  static std::mutex gpu_mutex;
  return device == Device::cuda ? std::unique_lock(gpu_mutex) : std::unique_lock<std::mutex>();
}

}  // namespace impasto
