#include "python/bindings/job.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/json.h"
#include "base/scoped_value.h"
#include "python/bindings/bindings.h"
#include "python/bindings/call.h"
#include "python/bindings/gpu_scope.h"
#include "tensor/runtime/settings.h"

namespace impasto::python {

namespace {

/// Reports to Python, and cancels the job at its next report once Python has raised an exception.
class JobObserver : public cli::Terminal {
 public:
  JobObserver(const Job& job, Call& call)
      : Terminal(job.style,
                 [&](const std::string& text) { call.call_python([&] { job.write(to_valid_utf8(text)); }); }),
        job_(job),
        call_(call) {}

  void progress(std::string_view task, int64_t done, int64_t total, std::string_view detail) override {
    Terminal::progress(task, done, total, detail);
    call_.throw_if_cancelled();
  }

  void metrics(std::string_view json) override {
    if (!job_.on_metrics) return;
    clear_bar();  // The callback may print.
    call_.call_python([&] { (*job_.on_metrics)(std::string(json)); });
    call_.throw_if_cancelled();
  }

 private:
  const Job& job_;
  Call& call_;
};

}  // namespace

void Job::run(const Function& function) {
  Call call;
  call.run(thread_count, [&] {
    const ScopedValue deterministic_scope(get_settings().deterministic, is_deterministic);
    const Runtime runtime = Runtime::choose(device, precision);
    std::shared_ptr<void> gpu_scope;
    if constexpr (kHasCuda) {
      if (runtime.device == Device::cuda) gpu_scope = enter_gpu_scope(std::nullopt);
    }
    JobObserver observer(*this, call);
    function(runtime, observer);
    for (const std::string& message : observer.skip_messages()) skip_messages.push_back(to_valid_utf8(message));
  });
}

std::string Job::run_command(const std::function<cli::Summary(const Runtime&, Observer&)>& command) {
  cli::Summary summary;
  run([&](const Runtime& runtime, Observer& observer) { summary = command(runtime, observer); });
  return summary.add_count("skipped", std::ssize(skip_messages)).to_json().dump();
}

void bind_job(nb::module_& module) {
  using namespace nb::literals;
  using Style = cli::Terminal::Style;
  nb::enum_<Style>(module, "Style")
      .value("log", Style::log)
      .value("tty", Style::tty)
      .value("notebook", Style::notebook);
  nb::class_<Job>(module, "Job")
      .def(nb::init<std::string, std::string, std::optional<int>, bool, Style, nb::callable,
                    std::optional<nb::callable>>(),
           "device"_a, "precision"_a, "threads"_a, "deterministic"_a, "style"_a, "write"_a, "on_metrics"_a)
      .def_ro("skip_messages", &Job::skip_messages);
}

}  // namespace impasto::python
