#pragma once

#include <functional>

namespace impasto {

/// The function that check_cancellation() calls on this thread, or null. It cancels the thread's job by throwing.
/// parallel_for() passes it on to its threads, so it must be thread-safe.
inline const std::function<void()>*& get_cancellation_check() {
  thread_local const std::function<void()>* check = nullptr;
  return check;
}

/// Called before each tensor allocation and each job of parallel_for(), where callers already expect exceptions.
inline void check_cancellation() {
  if (const std::function<void()>* check = get_cancellation_check()) (*check)();
}

}  // namespace impasto
