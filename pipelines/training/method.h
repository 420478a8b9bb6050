#pragma once

#include <optional>

#include "nn/module.h"
#include "nn/optim/optimizer.h"
#include "nn/serialization/model_file.h"
#include "pipelines/common/losses.h"
#include "pipelines/reports/style_example.h"

namespace impasto {

/// One optimizer update within a training step: a loss function and the parameter groups that it trains.
struct Phase {
  OptimizerConfig optimizer;
  std::vector<ParameterGroup> groups;
  /// `inputs` is the step's batch on the device, plus the RNG state under the key "moment": int32 {seed, step}. The
  /// function is recorded and replayed, so every value that varies between steps must come from `inputs`.
  std::function<Losses(const TensorMap& inputs)> losses;
};

/// A validation metric (higher is better) and its early stopping policy.
struct Validation {
  std::string name;
  int64_t interval;             ///< In steps.
  int early_stopping_patience;  ///< Stop after this many validations without improvement. 0 disables it.
  /// Called in evaluation mode, under a NoGradScope.
  std::function<double()> compute_metric;
};

/// Named training diagnostics in [0, 1] that need no ground-truth labels.
using Metrics = std::vector<std::pair<std::string, double>>;

/// A training algorithm. The loop in loop.h provides prefetching, learning rate schedules, replay, progress reports,
/// metrics and checkpoints. Checkpoints store this module's state_dict().
///
/// For data-parallel training, make_batch() samples the global batch and returns get_local_shard() of it
/// (distributed/sharding.h). A loss term that is not a mean over images must all-gather its inputs first
/// (autograd/ops/collectives.h).
class Method : public Module {
 public:
  /// A submodule whose parameters are all frozen stays in evaluation mode, so a frozen batch norm keeps its running
  /// statistics. Call it after setting requires_grad, as Trainer does.
  void train(bool mode = true) override;

  virtual int64_t total_steps() const = 0;
  /// Setup that writes to the run directory. Called after the loop has locked that directory.
  virtual void prepare() {}
  /// Computes the state that the first step depends on, such as a teacher's labels, and returns diagnostics. Called
  /// after prepare(), unless the run resumes from a checkpoint.
  virtual Metrics compute_initial_state() { return {}; }
  /// Returns the host inputs of `step`. Called ahead of time on the prefetch thread, so the result must depend only on
  /// `step` and the current round.
  virtual TensorMap make_batch(int64_t step) const = 0;
  /// Returns the phases that each step runs, in order.
  virtual std::vector<Phase> make_phases() = 0;
  virtual std::optional<Validation> get_validation() const { return {}; }

  // Self-training methods divide training into pseudo-labeling rounds.
  /// Returns the step counts at which rounds end, in ascending order.
  virtual std::vector<int64_t> get_round_end_steps() const { return {}; }
  /// Evaluates the model at the end of a round, stores the pseudo-labels in the module's state, and returns
  /// diagnostics. Called in evaluation mode, under a NoGradScope.
  virtual Metrics end_round() { return {}; }
  /// Prepares make_batch() for a round. Must depend only on the module's state, because a resumed run starts here.
  virtual void begin_round(int64_t /*first_step*/) {}

  /// Returns the trained model.
  virtual ModelFile to_model_file() const = 0;
  /// Returns at most `count` examples for the run report. Called after training.
  virtual std::vector<StyleExample> make_style_examples(int /*count*/) const { return {}; }
  /// Writes the finished run's report.html. Called on the root rank.
  virtual void write_report(const fs::path& run_directory, const ModelFile& model) const;
};

}  // namespace impasto
