// How much of the machine's CPU this process may use.
#pragma once

#include <optional>
#include <vector>

#include "base/files.h"

namespace impasto {

/// Returns the indices of the logical CPUs in the process's affinity mask, as taskset, a cpuset or Slurm sets it.
std::vector<int> get_allowed_cpus();

/// Returns the lowest CPU quota, in CPUs, of the process's cgroup (v1 or v2) and its ancestors, as `docker --cpus` or a
/// Kubernetes limit sets it. Returns std::nullopt if there is none. `process_directory` has `cgroup` and `mountinfo`.
std::optional<double> read_cpu_quota(const fs::path& process_directory = "/proc/self");

/// Returns the calling thread's OpenMP thread count, limited by the CPU quota unless OMP_NUM_THREADS is set.
int get_default_thread_count();

}  // namespace impasto
