// Shares a GPU with another library in the process. Defined only if kHasCuda.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

namespace impasto::python {

/// A cudaStream_t of another library. 0 and 1 are both the legacy default stream.
using StreamHandle = uintptr_t;

/// Returns the index of the process's GPU.
int get_gpu_index();

/// Orders the launches until the result is destroyed as if they were queued on the caller's `stream`, so that the
/// caller may overwrite or free their operands at once. Without a stream, it synchronizes the device at both ends. It
/// also makes Impasto's GPU the thread's current one, and restores the previous one.
std::shared_ptr<void> enter_gpu_scope(std::optional<StreamHandle> stream);

}  // namespace impasto::python
