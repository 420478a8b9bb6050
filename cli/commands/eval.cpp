#include "cli/command.h"
#include "cli/result_summaries.h"
#include "pipelines/evaluate.h"

namespace impasto::cli {
namespace {

class Eval : public Command {
 public:
  explicit Eval(const Parser& parser) : data_(parser) {
    parser.add_required_option("MODEL_AND_DATA", "", &paths_,
                               "A run directory, its model.safetensors or built-in, then labeled images");
    parser.add_option("--detections", "FILE", &detections_, "Evaluate this COCO results file instead of a model");
    parser.add_option("--min-confidence", "P", &options_.min_confidence, "Score the tags of predict with this option");
    parser.add_option("--top-k", "N", &options_.top_k, "Score the tags of predict with this option");
    parser.add_option("--backbone", "DIR", &options_.backbone,
                      "Where the model's frozen transformer is, if it has moved");
    parser.add_option("--plot", "FILE.svg", &plot_, "For detection: plot the precision-recall curves");
    parser.add_option("--report", "FILE.html", &report_,
                      "Write the metrics and errors here instead of to the run's report.html");
    parser.add_option("--overwrite", "", &overwrite_, "Replace an existing --report file");
  }

  bool uses_all_ranks() const override { return true; }

  Summary run(const Context& context) override {
    require<UsageError>(paths_.size() == (detections_.empty() ? 2 : 1),
                        "expected MODEL DATA, or --detections FILE DATA");
    return to_summary(run_evaluate({.model = detections_.empty() ? paths_.front() : "",
                                    .detections = detections_,
                                    .data = paths_.back(),
                                    .data_options = {data_.images(), data_.split(), data_.classes()},
                                    .plot = plot_,
                                    .report = report_,
                                    .overwrite = overwrite_,
                                    .options = options_},
                                   context.runtime, context.observer));
  }

 private:
  DataFlags data_;
  std::vector<std::string> paths_;
  std::string detections_, plot_, report_;
  bool overwrite_ = false;
  EvaluationOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_eval_command(const Parser& parser) { return make_command<Eval>(parser); }

}  // namespace impasto::cli
