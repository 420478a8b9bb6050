#include "pipelines/export.h"

#include "cli/command.h"

namespace impasto::cli {
namespace {

class Export : public Command {
 public:
  explicit Export(const Parser& parser) {
    parser.add_required_option(
        "MODEL", "", &model_,
        "Classifier or stylizer (a file or a run directory), or built-in for the built-in stylizer");
    parser.add_required_option("-o,--output", "FILE.onnx", &output_, "The file to write");
    parser.add_option("--backbone", "DIR", &backbone_, "Where the model's frozen transformer is, if it has moved");
    parser.add_option("--overwrite", "", &overwrite_, "Replace an existing output file");
  }

  Summary run(const Context& /*context*/) override {
    export_onnx(model_ == "built-in" ? "" : model_, output_, overwrite_, backbone_);
    return Summary().add_text("output", output_);
  }

 private:
  std::string model_, output_, backbone_;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> make_export_command(const Parser& parser) { return make_command<Export>(parser); }

}  // namespace impasto::cli
