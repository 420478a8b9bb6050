#include "base/parallel.h"

#include <omp.h>

#include <atomic>
#include <exception>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/scoped_value.h"
#include "base/spin_limiter.h"

namespace impasto {
namespace {

thread_local bool is_running_job = false;

}  // namespace

int get_thread_count() { return omp_get_max_threads(); }

void set_thread_count(int count) {
  constexpr int kMaxThreadCount = 4096;
  require<UsageError>(count >= 1 && count <= kMaxThreadCount, "--threads must be from 1 to {}, got {}", kMaxThreadCount,
                      count);
  omp_set_num_threads(count);
  if (count > 1) start_spin_limiter();
}

void parallel_for(int64_t job_count, const std::function<void(int64_t)>& job) {
  const auto run_job = [&, cancellation_check = get_cancellation_check()](int64_t index) {
    const ScopedValue job_scope(is_running_job, true);
    const ScopedValue cancellation_scope(get_cancellation_check(), cancellation_check);
    check_cancellation();
    job(index);
  };
  if (job_count == 1) return run_job(0);  // A single job keeps all threads for its kernels.
  std::atomic<bool> failed = false;
  std::exception_ptr first_exception;
#pragma omp parallel
  {
    omp_set_num_threads(1);
#pragma omp for schedule(dynamic)
    for (int64_t index = 0; index < job_count; ++index) {
      try {
        if (!failed) run_job(index);
      } catch (...) {
        if (!failed.exchange(true)) first_exception = std::current_exception();
      }
    }
  }
  if (first_exception) std::rethrow_exception(first_exception);
}

bool is_in_parallel_job() { return is_running_job; }

}  // namespace impasto
