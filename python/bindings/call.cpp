#include "python/bindings/call.h"

#include <omp.h>
#include <unistd.h>

#include <chrono>
#include <mutex>

#include "base/cancellation.h"
#include "base/cpu_limits.h"
#include "base/parallel.h"
#include "base/scoped_value.h"

namespace impasto::python {

namespace {

/// A check takes the GIL, for which it may wait 5 ms.
constexpr std::chrono::duration<double> kSignalCheckInterval(0.2);

/// Unwinds the library's stack. It is not an Error, so that no job mistakes it for a bad input.
class Cancelled : public std::exception {};

const pid_t importing_process = getpid();

/// Restores the OpenMP thread count, which PyTorch shares.
class ThreadCountScope {
 public:
  explicit ThreadCountScope(int count) {
    // A forked child lacks its parent's OpenMP threads, and libgomp would wait for them forever.
    set_thread_count(getpid() == importing_process ? count : 1);
  }
  ThreadCountScope(const ThreadCountScope&) = delete;
  ThreadCountScope& operator=(const ThreadCountScope&) = delete;
  ~ThreadCountScope() { omp_set_num_threads(previous_count_); }

 private:
  const int previous_count_ = get_thread_count();
};

}  // namespace

void Call::run(std::optional<int> thread_count, const std::function<void()>& function) {
  try {
    const nb::gil_scoped_release released;
    run_exclusively(thread_count, function);
  } catch (...) {
    if (!python_exception_) throw;
  }
  if (python_exception_) std::rethrow_exception(std::exchange(python_exception_, nullptr));
}

void Call::run_exclusively(std::optional<int> thread_count, const std::function<void()>& function) {
  static std::recursive_timed_mutex mutex;  // Recursive, since a callback may call the library.
  std::unique_lock lock(mutex, std::defer_lock);
  while (!lock.try_lock_for(kSignalCheckInterval)) throw_if_cancelled();
  const ThreadCountScope thread_count_scope(thread_count.value_or(get_default_thread_count()));
  const std::function<void()> check = [this] { throw_if_cancelled(); };
  const ScopedValue cancellation_scope(get_cancellation_check(), &check);
  function();
}

void Call::call_python(const std::function<void()>& function) {
  const nb::gil_scoped_acquire acquired;
  try {
    function();
  } catch (const std::exception&) {
    if (!is_cancelled_.exchange(true)) python_exception_ = std::current_exception();
  }
}

void Call::throw_if_cancelled() {
  if (std::this_thread::get_id() == calling_thread_ && since_signal_check_.seconds() >= kSignalCheckInterval.count()) {
    since_signal_check_ = {};
    call_python([] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }
  if (is_cancelled_) throw Cancelled();
}

}  // namespace impasto::python
