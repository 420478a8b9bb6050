#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "base/observer.h"
#include "base/stopwatch.h"

namespace impasto::cli {

/// Replaces control characters other than '\n' with '?', so that a file name cannot inject escape sequences.
std::string sanitize_for_terminal(std::string_view message);

/// Prints progress and messages.
class Terminal : public Observer {
 public:
  enum class Style {
    log,       ///< A line of progress every 10 seconds.
    tty,       ///< A progress bar.
    notebook,  ///< A progress bar without escape sequences: Jupyter interprets only carriage returns.
  };
  /// Receives whole lines and whole progress bars, one call at a time. It must not throw.
  using Writer = std::function<void(const std::string& text)>;

  /// Prints to stderr, in the style that suits it.
  Terminal();
  Terminal(Style style, Writer write) : style_(style), write_(std::move(write)) {}
  ~Terminal() override { clear_bar(); }

  void progress(std::string_view task, int64_t done, int64_t total, std::string_view detail) override;
  void note(std::string_view message) override;
  void skipped(std::string_view message) override;

  /// After this call, note() and progress() print only on the root rank.
  void silence_non_root_ranks();
  /// Collective. Reports the files that only other ranks skipped.
  void gather_skipped_files();
  /// Like note(), but prints on any rank.
  void print_line(std::string_view message);

  const std::set<std::string>& skip_messages() const { return skip_messages_; }
  int64_t skipped_file_count() const { return std::ssize(skip_messages_); }
  void clear_bar();

 private:
  const Style style_;
  const Writer write_;
  std::mutex mutex_;
  size_t bar_length_ = 0;  ///< 0 if no bar is visible.
  bool is_silent_ = false;
  std::set<std::string> skip_messages_;
  std::string task_;
  int64_t initial_done_count_ = 0;
  Stopwatch since_start_, since_last_print_;
};

}  // namespace impasto::cli
