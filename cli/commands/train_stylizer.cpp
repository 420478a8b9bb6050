#include "pipelines/train_stylizer.h"

#include "cli/command.h"
#include "cli/result_summaries.h"
#include "cli/stored_options.h"

namespace impasto::cli {
namespace {

class TrainStylizer : public Command {
 public:
  explicit TrainStylizer(const Parser& parser) : recipe_(parser) {
    parser.add_option("KIND", "", &kind_, "adain, for any style, or johnson, for one");
    parser.add_option("--photos", "DIR", &photos_,
                      "Content images; no labels are needed. Required, except with --resume");
    parser.add_option("--styles", "DIR|IMAGE", &styles_, "Style images to train on; for johnson, one image");
    parser.add_required_option("-o,--output", "FILE", &output_,
                               "The new stylizer; checkpoints and metrics go to FILE.run");
    recipe_.add_text_flag("architecture", "NAME",
                          "For adain: compact (the default), or paper: a decoder for the loss network");
    recipe_.add_text_flag("loss_network", "NAME|FILE",
                          "vgg19 (adain's default), vgg16 (johnson's), a Hugging Face name or a file");
    recipe_.add_integer_flag("width", "N", "For johnson: the first layer's channel count (default 32)");
    recipe_.add_integer_flag("crop", "PX", "Edge length of the training crops");
    recipe_.add_integer_flag("steps", "N", "Training steps");
  }

  bool uses_all_ranks() const override { return true; }

  std::string format_extra_help() const override {
    if (!kind_.empty()) {
      const StylizerDefinition& stylizer = get_stylizer_definition(kind_);
      return format_recipe_help("stylizer " + kind_, stylizer.description, stylizer.schema);
    }
    std::string text = "\nKinds:\n";
    for (const StylizerDefinition& stylizer : get_stylizer_definitions())
      text += format_help_row(stylizer.name, stylizer.description);
    return text + "\nTo list a kind's recipe keys: impasto train-stylizer KIND --help\n";
  }

  Summary run(const Context& context) override {
    Recipe recipe = recipe_.read(context);
    StoredOptions options;
    options.add_text("KIND", &kind_).add_path("--photos", &photos_).add_path("--styles", &styles_);
    if (photos_.empty()) options.restore(get_stylizer_run(output_, context.resume), output_, "--photos");
    require<UsageError>(!kind_.empty(), "KIND is required: adain or johnson");
    require<UsageError>(!styles_.empty(), "--styles is required");
    validate_stylizer_recipe(kind_, recipe);
    const StylizerJob job{open_pictures(photos_, {}, &context.observer), open_pictures(styles_, {}, &context.observer),
                          recipe, options.get_runtime(context), context.observer};
    const RunArguments arguments = options.to_arguments(get_stylizer_run(output_, context.resume).path, context);
    return to_summary(train_stylizer(get_stylizer_definition(kind_), job, output_, context.resume, arguments));
  }

 private:
  RecipeFlags recipe_;
  std::string kind_, photos_, styles_, output_;
};

}  // namespace

std::unique_ptr<Command> make_train_stylizer_command(const Parser& parser) {
  return make_command<TrainStylizer>(parser);
}

}  // namespace impasto::cli
