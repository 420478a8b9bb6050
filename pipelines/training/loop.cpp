#include "pipelines/training/loop.h"

#include <algorithm>
#include <optional>

#include "base/directory_walk.h"
#include "base/json_writer.h"
#include "base/parallel.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "distributed/host_collectives.h"
#include "pipelines/common/output_directory.h"
#include "pipelines/reports/run_report.h"
#include "pipelines/training/prefetcher.h"
#include "pipelines/training/trainer.h"

namespace impasto {
namespace {

constexpr const char* kCheckpointFileName = "checkpoint.safetensors";
constexpr int kTargetLogLineCount = 200;

bool is_finite(const Tensor& tensor) {
  return !is_floating_point(tensor.dtype()) ||
         std::ranges::all_of(tensor.to_floats(), [](float value) { return std::isfinite(value); });
}

/// Calls `evaluate` with `method` in evaluation mode and without autograd, then returns to training mode.
template <class Evaluate>
auto run_evaluation(Method& method, const Evaluate& evaluate) {
  const NoGradScope no_grad;
  method.eval();
  auto result = evaluate();
  method.train();
  return result;
}

class TrainingLoop {
 public:
  TrainingLoop(Method& method, uint32_t seed, const RunFolder& run, const Runtime& runtime, const ModelFile* checkpoint,
               Observer& observer)
      : method_(method),
        observer_(observer),
        trainer_(method, runtime, seed, checkpoint),
        run_directory_(run.path),
        checkpoint_seconds_(run.checkpoint_seconds),
        total_steps_(method.total_steps()),
        // When training on the CPU, the step itself uses all cores.
        loader_thread_count_(runtime.device == Device::cpu ? 1 : get_thread_count()),
        // The checkpoint stores the metrics up to its step, so a resumed run writes no duplicate lines.
        metrics_log_(checkpoint != nullptr ? checkpoint->get_text("metrics") : ""),
        validation_(method.get_validation()) {
    if (!validation_ || checkpoint == nullptr) return;
    best_metric_ = parse_number(checkpoint->get_text("best_score")).value_or(best_metric_);
    non_improving_count_ = checkpoint->get_integer("scores_since_best", 0, INT32_MAX);
  }

  void compute_initial_state() {
    log_diagnostics(run_evaluation(method_, [this] { return method_.compute_initial_state(); }));
  }

  TrainingSummary run() {
    int64_t first_step = 0;
    for (const int64_t end_step : method_.get_round_end_steps())
      run_round(std::exchange(first_step, end_step), end_step, true);
    run_round(first_step, total_steps_, false);
    return {.steps = trainer_.completed_step_count(),
            .seconds = stopwatch_.seconds(),
            .losses = losses_,
            .diagnostics = diagnostics_};
  }

 private:
  /// Runs the remaining steps of the round [first_step, end_step).
  void run_round(int64_t first_step, int64_t end_step, bool calls_end_round) {
    const auto is_round_finished = [&] { return trainer_.completed_step_count() >= end_step || should_stop_early(); };
    if (is_round_finished()) return;
    method_.begin_round(first_step);
    const int64_t log_interval = std::max<int64_t>(total_steps_ / kTargetLogLineCount, 10);
    Prefetcher prefetcher([&](int64_t step) { return trainer_.make_inputs(step); }, trainer_.completed_step_count(),
                          end_step, loader_thread_count_);
    for (Stopwatch checkpoint_timer; !is_round_finished();) {
      trainer_.step(prefetcher.get_next_batch());
      const int64_t step_count = trainer_.completed_step_count();
      const bool should_validate = validation_ && step_count % validation_->interval == 0;
      const bool should_save =
          step_count == end_step || should_validate || broadcast(checkpoint_timer.seconds() >= checkpoint_seconds_);
      if (should_save || step_count % log_interval == 0) log_losses();
      if (should_validate) validate();
      if (step_count == end_step && calls_end_round) end_round();
      if (should_save) {
        checkpoint_timer = {};
        run_on_root_rank([&] { save_checkpoint(); });
      }
      observer_.progress("training", step_count, total_steps_, status_text_);
    }
  }

  bool should_stop_early() const {
    return validation_ && validation_->early_stopping_patience > 0 &&
           non_improving_count_ >= validation_->early_stopping_patience;
  }

  JsonObject make_metrics_record() const {
    return {{"step", trainer_.completed_step_count()}, {"seconds", to_json_fixed(stopwatch_.seconds(), 1)}};
  }

  void append_metrics(const JsonObject& record) {
    metrics_log_ += record.dump() + "\n";
    if (is_root_rank()) write_file(run_directory_ / kMetricsFileName, metrics_log_);
    observer_.metrics(record.dump());
  }

  void log_losses() {
    losses_ = trainer_.consume_mean_losses();
    JsonObject record = make_metrics_record();
    double total_loss = 0;
    for (const auto& [name, loss] : losses_) {
      if (!std::isfinite(loss)) fail_diverged("the " + name + " loss");
      record.add(name + "_loss", to_json_significant(loss, 6));
      total_loss += loss;
    }
    append_metrics(record);
    status_text_ = fmt::format("loss {:.3g}", total_loss);
  }

  void validate() {
    const double metric = broadcast(run_evaluation(method_, validation_->compute_metric));
    append_metrics(make_metrics_record().add("val_" + validation_->name, to_json_significant(metric, 6)));
    non_improving_count_ = metric > best_metric_ ? 0 : non_improving_count_ + 1;
    best_metric_ = std::max(best_metric_, metric);
    observer_.note(fmt::format("step {}: validation {} {:.3f}{}", trainer_.completed_step_count(), validation_->name,
                               metric, should_stop_early() ? "; no improvement, stopping early" : ""));
  }

  void end_round() {
    log_diagnostics(run_evaluation(method_, [this] { return method_.end_round(); }));
  }

  void log_diagnostics(Metrics diagnostics) {
    if (diagnostics.empty()) return;
    diagnostics_ = std::move(diagnostics);
    JsonObject record = make_metrics_record();
    for (const auto& [name, value] : diagnostics_) record.add(name, to_json_significant(value, 4));
    append_metrics(record);
  }

  void save_checkpoint() {
    ModelFile checkpoint = trainer_.make_checkpoint();
    for (const auto& [name, tensor] : checkpoint.tensors()) {
      if (!is_finite(tensor)) fail_diverged(name);
    }
    if (validation_)
      checkpoint.set_text("best_score", fmt::format("{}", best_metric_))
          .set_integer("scores_since_best", non_improving_count_);
    checkpoint.set_text("metrics", metrics_log_).write(run_directory_ / kCheckpointFileName);
    write_live_report(run_directory_, trainer_.completed_step_count(), total_steps_);
  }

  [[noreturn]] void fail_diverged(const std::string& description) const {
    fail(
        "training diverged by step {}: {} is NaN or infinite. Try a lower learning_rate. The previous checkpoint, "
        "if any, is kept",
        trainer_.completed_step_count(), description);
  }

  Method& method_;
  Observer& observer_;
  Trainer trainer_;
  fs::path run_directory_;
  float checkpoint_seconds_;
  int64_t total_steps_;
  int loader_thread_count_;
  std::string metrics_log_;
  std::optional<Validation> validation_;
  double best_metric_ = -std::numeric_limits<double>::infinity();
  int64_t non_improving_count_ = 0;
  std::map<std::string, double> losses_;
  Metrics diagnostics_;
  std::string status_text_;
  Stopwatch stopwatch_;
};

}  // namespace

TrainingSummary train(Method& method, Recipe& recipe, const RunFolder& run, const Runtime& runtime, Observer& observer,
                      const ClassList& class_details) {
  const uint32_t seed = recipe.get_seed();
  const OutputDirectory output_directory(run.path, kConfigFileName, recipe.to_resolved_toml(), run.resume, *run.inputs);
  run.write_arguments();
  const fs::path model_path = run.path / kModelFileName;
  if (broadcast(path_exists(model_path))) {
    observer.note(fmt::format("{} is already finished", run.path.string()));
    return {.model = model_path, .steps = method.total_steps()};
  }
  run_on_root_rank([&] { write_live_report(run.path, 0, method.total_steps()); });
  method.prepare();
  std::optional<ModelFile> checkpoint;
  if (broadcast(path_exists(run.path / kCheckpointFileName)))
    checkpoint = ModelFile::read(run.path / kCheckpointFileName);
  TrainingLoop loop(method, seed, run, runtime, checkpoint ? &*checkpoint : nullptr, observer);
  if (!checkpoint) loop.compute_initial_state();
  checkpoint.reset();

  TrainingSummary summary = loop.run();
  summary.model = model_path;
  method.eval();
  run_on_root_rank([&] {
    const NoGradScope no_grad;
    ModelFile model = method.to_model_file();
    if (!class_details.empty()) write_class_details(class_details, model);
    method.write_report(run.path, model);
    model.write(model_path);
  });
  return summary;
}

}  // namespace impasto
