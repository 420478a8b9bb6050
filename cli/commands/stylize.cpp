#include "pipelines/stylize.h"

#include "cli/command.h"
#include "cli/result_summaries.h"

namespace impasto::cli {
namespace {

class Stylize : public Command {
 public:
  // The option aliases match bethgelab's stylize-datasets.
  explicit Stylize(const Parser& parser) : data_(parser) {
    parser.add_required_option("DATA,--content-dir", "DATA", &photos_, "Images, with or without labels");
    parser.add_option("--styles,--style-dir", "DIR|IMAGE", &styles_, "Style images; not needed for Johnson networks");
    parser.add_option("-o,--output,--output-dir", "OUT", &output_,
                      "New directory, with the same layout as DATA (default: output)");
    parser.add_option("--num-styles", "N", &job_.styles_per_photo, "Number of distinct styles per image (default 1)");
    parser.add_option("--alpha", "A", &job_.alpha, "Style strength, from 0 to 1 (default 1)");
    parser.add_option("--stylizer", "FILE|DIR", &stylizer_,
                      "Output of train-stylizer, or a directory of Johnson networks (default: the built-in stylizer)");
    parser.add_option("--content-size", "PX", &job_.photo_size,
                      "Resize images to this short edge (default 0: keep the size)");
    parser.add_option("--style-size", "PX", &job_.style_size,
                      "Short edge of the style images (default: the stylizer's training size)");
    parser.add_option("--crop", "PX", &job_.crop, "Center-crop to a square of this size, after resizing");
    parser.add_option("--extensions", "EXT", &extensions_, "Use only files with these extensions");
  }

  bool uses_all_ranks() const override { return true; }

  Summary run(const Context& context) override {
    job_.output = output_;
    job_.stylizer = stylizer_;
    job_.seed = context.seed.value_or(0);
    job_.resume = context.resume;
    const StylizeRequest request{photos_, styles_, data_.images(), data_.split(), data_.classes(), extensions_, job_};
    return to_summary(run_stylize(request, context.runtime, context.observer));
  }

 private:
  DataFlags data_;
  StylizeJob job_;
  std::string photos_, styles_, output_ = "output", stylizer_;
  std::vector<std::string> extensions_;
};

}  // namespace

std::unique_ptr<Command> make_stylize_command(const Parser& parser) { return make_command<Stylize>(parser); }

}  // namespace impasto::cli
