#include "base/cpu_limits.h"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/environment.h"
#include "base/text.h"

namespace impasto {
namespace {

bool lists_cpu_controller(std::string_view comma_separated) {
  return ("," + std::string(comma_separated) + ",").contains(",cpu,");
}

/// Returns the quota that one cgroup sets. An unlimited quota is "max" in v2 and -1 in v1.
std::optional<double> read_group_quota(const fs::path& directory, bool is_v2) {
  double quota = 0, period = 0;
  if (is_v2) {
    std::ifstream(directory / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(directory / "cpu.cfs_quota_us") >> quota;
    std::ifstream(directory / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

/// Returns the process's cgroup. Each line is ID:CONTROLLERS:PATH, and v2 has no controllers.
fs::path read_group_path(const fs::path& process_directory, bool is_v2) {
  std::ifstream file(process_directory / "cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (is_v2 ? controllers.empty() : lists_cpu_controller(controllers)) return path;
  }
  return "/";
}

}  // namespace

std::vector<int> get_allowed_cpus() {
  // With OMP_PLACES or OMP_PROC_BIND, libgomp has already narrowed the main thread's mask to one place.
  std::vector<int> cpus;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const size_t offset = cpus.size();
    cpus.resize(offset + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data() + offset);
  }
  if (!cpus.empty()) return cpus;

  std::vector<cpu_set_t> mask(8);  // Linux supports up to 8,192 CPUs.
  const size_t byte_count = mask.size() * sizeof(cpu_set_t);
  sched_getaffinity(0, byte_count, mask.data());
  for (size_t cpu = 0; cpu < 8 * byte_count; ++cpu) {
    if (CPU_ISSET_S(cpu, byte_count, mask.data())) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

std::optional<double> read_cpu_quota(const fs::path& process_directory) {
  std::optional<double> min_quota;
  std::ifstream mounts(process_directory / "mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE CONTROLLERS
    const std::vector<std::string_view> fields = split_words(line);
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool is_v2 = type == "cgroup2";
    if (!is_v2 && (type != "cgroup" || !lists_cpu_controller(fields.back()))) continue;

    // A container sees only a subtree, whose root is mounted. Each level's quota applies to all levels below it.
    fs::path directory = fields[4];
    for (const fs::path& name : "." / read_group_path(process_directory, is_v2).lexically_relative(fields[3])) {
      if (name == "..") break;
      const std::optional<double> quota = read_group_quota(directory /= name, is_v2);
      if (quota && (!min_quota || quota < min_quota)) min_quota = quota;
    }
  }
  return min_quota;
}

int get_default_thread_count() {
  static const std::optional<double> quota = get_env({"OMP_NUM_THREADS"}).empty() ? read_cpu_quota() : std::nullopt;
  const int count = omp_get_max_threads();  // libgomp has read OMP_NUM_THREADS and the affinity mask.
  return quota ? std::clamp(static_cast<int>(std::lround(*quota)), 1, count) : count;
}

}  // namespace impasto
