#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <exception>
#include <functional>
#include <optional>
#include <thread>

#include "base/stopwatch.h"

namespace impasto::python {

namespace nb = nanobind;

/// One call from Python into the library. It runs on the caller's thread without the GIL, and is cancelled by the first
/// exception of a signal handler or a callback.
class Call {
 public:
  /// Runs `function` on `thread_count` threads, by default get_default_thread_count(). It first waits for the calls of
  /// other Python threads, since they share the GPU's stream and the library's settings. Needs the GIL.
  void run(std::optional<int> thread_count, const std::function<void()>& function);

  /// Runs `function` with the GIL, on any thread. If it throws, the call is cancelled and run() rethrows the exception.
  void call_python(const std::function<void()>& function);
  /// Runs Python's signal handlers if they are due, and throws if the call is cancelled. Thread-safe.
  void throw_if_cancelled();

 private:
  void run_exclusively(std::optional<int> thread_count, const std::function<void()>& function);

  const std::thread::id calling_thread_ = std::this_thread::get_id();
  Stopwatch since_signal_check_;
  std::atomic<bool> is_cancelled_ = false;
  std::exception_ptr python_exception_;  ///< Guarded by the GIL.
};

}  // namespace impasto::python
