#include "cli/command.h"
#include "cli/result_summaries.h"
#include "cli/stored_options.h"
#include "pipelines/adapt_request.h"

namespace impasto::cli {
namespace {

const char* get_model_kind(Dataset::Labels labels) {
  return labels == Dataset::Labels::boxes ? "detector" : "classifier";
}

std::string format_method_list() {
  std::string text;
  for (const Dataset::Labels labels : {Dataset::Labels::classes, Dataset::Labels::boxes}) {
    text += fmt::format("\nMethods for a {}:\n", get_model_kind(labels));
    for (const MethodDefinition& method : get_method_definitions()) {
      if (method.labels == labels) text += format_help_row(method.name, method.description);
    }
  }
  return text + "\nTo list a method's recipe keys: impasto adapt --method NAME --help\n";
}

/// One name may denote both a classifier's and a detector's method.
std::string format_method_help(const std::string& name) {
  std::string text;
  for (const MethodDefinition& method : get_method_definitions()) {
    if (method.name != name) continue;
    const std::string owner = fmt::format("method {} ({})", name, get_model_kind(method.labels));
    text += format_recipe_help(owner, method.description, method.schema);
  }
  require<UsageError>(!text.empty(), "unknown method \"{}\"; `impasto adapt --help` lists the methods", name);
  return text;
}

class Adapt : public Command {
 public:
  explicit Adapt(const Parser& parser) : recipe_(parser) {
    parser.add_repeated_option(
        "--photos", "DATA", &request_.photos,
        "Photos with class labels or boxes, or a gallery's corrections. Repeat it to combine datasets");
    parser.add_option("--images", "DIR", &request_.images,
                      "Directory of the images that the photos' annotation file lists");
    parser.add_option("--split", "NAME", &request_.split,
                      "The list file or subdirectory of the photos to use, such as train");
    parser.add_option(
        "--classes", "A,B|FILE", &request_.classes,
        "The classes: names, or a file of lines \"name: synonym, synonym\". They suffice without --photos");
    parser.add_option("--art", "DIR", &request_.art,
                      "Unlabeled art, searched recursively; subdirectory names are ignored");
    parser.add_required_option("-o,--output", "RUN", &output_,
                               "New directory for the model, its recipe and its metrics");
    parser.add_option("--stylized", "DATA", &request_.stylized,
                      "Pre-stylized photos, used instead of running the stylizer");
    parser.add_option("--val", "DATA", &request_.validation, "Labeled images to evaluate the model on");
    parser.add_option("--val-images", "DIR", &request_.validation_images, "Like --images, for --val");
    parser.add_option("--val-split", "NAME", &request_.validation_split, "Like --split, for --val");
    parser.add_option("--allow-unused-annotations", "", &request_.allows_unused_annotations,
                      "Train even if most annotations are unused, as with a deliberate subset of the images");
    parser.add_option("--checkpoint-every", "SECONDS", &checkpoint_seconds_, "Checkpoint interval (default 45)");
    recipe_.add_text_flag("method", "NAME", "Adaptation method (default: auto)");
    recipe_.add_text_flag("backbone", "NAME|FILE",
                          "An architecture (siglip, dinov2, resnet18, ...; the default depends on the method), a "
                          "Hugging Face name, a model "
                          "directory or a weights file");
    recipe_.add_text_flag(
        "stylizer", "FILE|DIR",
        "Output of train-stylizer, or a directory of Johnson networks (default: the built-in stylizer)");
    recipe_.add_integer_flag("epochs", "N", "Passes over the training images");
    recipe_.add_integer_flag("size", "PX", "Edge length of the model's input images");
  }

  bool uses_all_ranks() const override { return true; }

  std::string format_extra_help() const override {
    const std::optional<std::string>& method = recipe_.get_text("method");
    return method ? format_method_help(*method) : format_method_list();
  }

  Summary run(const Context& context) override {
    request_.recipe = recipe_.read(context);
    StoredOptions options;
    options.add_paths("--photos", &request_.photos).add_path("--images", &request_.images);
    options.add_text("--split", &request_.split).add_list("--classes", &request_.classes);
    options.add_path("--art", &request_.art).add_path("--stylized", &request_.stylized);
    options.add_path("--val", &request_.validation).add_path("--val-images", &request_.validation_images);
    options.add_text("--val-split", &request_.validation_split);
    const RunFolder stored_run{output_, context.resume};
    const bool has_names = !request_.classes.empty() && (!request_.art.empty() || !stored_run.read_stored_arguments());
    if (request_.photos.empty() && !has_names) options.restore(stored_run, output_, "--photos or --classes");
    request_.run = {output_, context.resume, checkpoint_seconds_, options.to_arguments(output_, context)};
    return to_summary(run_adapt(request_, options.get_runtime(context), context.observer));
  }

 private:
  RecipeFlags recipe_;
  AdaptRequest request_;
  std::string output_;
  float checkpoint_seconds_ = RunFolder().checkpoint_seconds;
};

}  // namespace

std::unique_ptr<Command> make_adapt_command(const Parser& parser) { return make_command<Adapt>(parser); }

}  // namespace impasto::cli
