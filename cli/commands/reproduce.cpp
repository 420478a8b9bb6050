#include "cli/command.h"
#include "experiments/recognition/recognition.h"
#include "experiments/stylecoco/stylecoco.h"

namespace impasto::cli {
namespace {

class Reproduce : public Command {
 public:
  explicit Reproduce(const Parser& parser) : recipe_(parser) {
    parser.add_required_option("EXPERIMENT", "", &name_, "pacs, caspa, sketchy, cmplaces or stylecoco");
    parser.add_required_option("--data", "DIR", &data_,
                               "The dataset; for stylecoco, the parent of coco/, people-art/ and styles/");
    parser.add_required_option("-o,--output", "RUN", &output_,
                               "Output directory; finished cells are kept, and an interrupted one is resumed");
    parser.add_option("--preset", "NAME", &experiment_.preset, "cpu (the default) or paper");
    parser.add_option("--methods", "A,B", &experiment_.methods,
                      "The rows to run (default: the paper's table), which may include self-training; \"ablations\" "
                      "selects all ablations");
    parser.add_option("--domains", "A,B", &domains_, "The columns to run (default: all)");
    parser.add_option("--splits", "DIR", &splits_, "Lists of each domain's test images, such as PACS's official ones");
    parser.add_option("--seeds", "N", &experiment_.seed_count, "Number of seeds, starting at --seed (default 1)");
    parser.add_option("--sizes", "N,M", &sizes_, "For stylecoco: additional, smaller training set sizes; 0 for none");
    parser.add_option("--styles", "DIR", &styles_,
                      "For stylecoco: style images for the style method, instead of styles/");
    parser.add_option("--stylizer", "FILE", &stylizer_, "Output of train-stylizer (default: the built-in stylizer)");
    recipe_.add_text_flag("backbone", "NAME|FILE", "Overrides the preset's backbone");
  }

  bool uses_all_ranks() const override { return true; }

  Summary run(const Context& context) override {
    experiment_.data = data_;
    experiment_.output = output_;
    experiment_.stylizer = stylizer_;
    experiment_.overrides = recipe_.read(context);
    context.observer.note(run_experiment(context).to_markdown());
    return Summary()
        .add_text("table", experiment_.output / "results.md")
        .add_text("csv", experiment_.output / "results.csv");
  }

 private:
  ResultsTable run_experiment(const Context& context) const {
    if (name_ == "stylecoco") {
      require<UsageError>(domains_.empty() && splits_.empty(), "stylecoco takes neither --domains nor --splits");
      return reproduce(StyleCoco{experiment_, styles_, sizes_}, context.runtime, context.observer);
    }
    require<UsageError>(sizes_.empty() && styles_.empty(), "only stylecoco takes --sizes and --styles");
    return reproduce(Recognition{experiment_, name_, domains_, splits_}, context.runtime, context.observer);
  }

  RecipeFlags recipe_;
  Experiment experiment_;
  std::string name_, data_, output_, stylizer_, styles_, splits_;
  std::vector<std::string> domains_;
  std::vector<int> sizes_;
};

}  // namespace

std::unique_ptr<Command> make_reproduce_command(const Parser& parser) { return make_command<Reproduce>(parser); }

}  // namespace impasto::cli
