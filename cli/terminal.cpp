#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "distributed/sharding.h"

namespace impasto::cli {
namespace {

/// Ignores write errors, which have nowhere to be reported and must not abort a job.
void write_to_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

std::string format_duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

std::string sanitize_for_terminal(std::string_view message) {
  std::string text(message);
  std::ranges::replace_if(text, [](unsigned char character) { return character < ' ' && character != '\n'; }, '?');
  return text;
}

Terminal::Terminal() : Terminal(isatty(STDERR_FILENO) != 0 ? Style::tty : Style::log, write_to_stderr) {}

void Terminal::progress(std::string_view task, int64_t done, int64_t total, std::string_view detail) {
  if (is_silent_) return;
  const std::lock_guard lock(mutex_);
  if (task != task_ || done < initial_done_count_) {
    task_ = task;
    initial_done_count_ = done;
    since_start_ = since_last_print_ = {};
  }
  if (done >= total && total > 0) {
    clear_bar();
    task_.clear();  // The next task may have the same name.
  }
  if (since_last_print_.seconds() < (style_ == Style::log ? 10 : 0.2) || done <= initial_done_count_ || done >= total)
    return;
  since_last_print_ = {};

  constexpr int kBarWidth = 20;
  const double remaining_seconds =
      since_start_.seconds() * static_cast<double>(total - done) / static_cast<double>(done - initial_done_count_);
  const std::string status_text =
      fmt::format("{}/{}, {} remaining  {}", done, total, format_duration(remaining_seconds), detail);
  if (style_ == Style::log) return write_(fmt::format("{} {}\n", task, status_text));
  const std::string bar =
      fmt::format("{} [{:<{}}] {}", task, std::string(kBarWidth * done / total, '='), kBarWidth, status_text);
  bar_length_ = std::max(bar_length_, bar.size());
  // Line wrapping is disabled while the bar is written, so that it occupies one line even on a narrow terminal.
  write_(style_ == Style::tty ? fmt::format("\r\033[K\033[?7l{}\033[?7h", bar)
                              : fmt::format("\r{:{}}", bar, bar_length_));
}

void Terminal::note(std::string_view message) {
  if (!is_silent_) print_line(message);
}

void Terminal::print_line(std::string_view message) {
  const std::lock_guard lock(mutex_);
  clear_bar();
  write_(sanitize_for_terminal(message) + "\n");
}

void Terminal::skipped(std::string_view message) {
  if (const std::lock_guard lock(mutex_); !skip_messages_.emplace(message).second) return;
  note(fmt::format("skipped {}", message));
}

void Terminal::silence_non_root_ranks() { is_silent_ = !is_root_rank(); }

void Terminal::gather_skipped_files() {
  std::vector<std::vector<std::string>> messages_by_rank(get_process_group().world_size);
  messages_by_rank[get_process_group().rank].assign(skip_messages_.begin(), skip_messages_.end());
  all_gather_results(messages_by_rank);
  for (const std::vector<std::string>& messages : messages_by_rank) {
    for (const std::string& message : messages) skipped(message);
  }
}

void Terminal::clear_bar() {
  const size_t length = std::exchange(bar_length_, 0);
  if (length > 0) write_(style_ == Style::tty ? "\r\033[K" : fmt::format("\r{:{}}\r", "", length));
}

}  // namespace impasto::cli
