#include "pipelines/predict.h"

#include "cli/command.h"
#include "cli/result_summaries.h"

namespace impasto::cli {
namespace {

class Predict : public Command {
 public:
  explicit Predict(const Parser& parser) {
    parser.add_required_option("MODEL", "", &model_,
                               "A run directory, its model.safetensors, or built-in for the built-in detector");
    parser.add_required_option("IMAGES", "", &inputs_,
                               "Images, directories of images, IIIF manifests, or a COCO file that lists them");
    parser.add_required_option("-o,--output", "FILE", &output_,
                               "A new .csv, .jsonl or .json file. For XMP, a directory, such as the images' own");
    parser.add_option("--format", "NAME", &format_, "Write xmp, iiif, label-studio or coco instead of a table");
    parser.add_option("--min-confidence", "P", &job_.min_confidence,
                      "Drop tags and boxes below this confidence. 0 forces a classifier to choose one class");
    parser.add_option("--top-k", "N", &job_.top_k, "Write each image's N best classes, or at most N boxes");
    parser.add_option("--classes", "A,B|FILE", &job_.classes, "Keep only these classes");
    parser.add_option("--report", "FILE.html", &gallery_, "Also write a gallery of the results, to open in a browser");
    parser.add_option("--draw", "DIR", &draw_directory_,
                      "For a detector: also write the images with their boxes drawn");
    parser.add_option("--overwrite", "", &job_.overwrite, "Replace existing output files");
    parser.add_option("--base-url", "URL", &job_.base_url,
                      "For iiif and label-studio: the address at which the output and the image directory are served");
    parser.add_option("--backbone", "DIR", &job_.backbone, "Where the model's frozen transformer is, if it has moved");
    parser.add_option("--images", "DIR", &images_, "Directory of the images that an annotation file lists");
    parser.add_option("--split", "NAME", &split_,
                      "Read IMAGES as a dataset, and use this list file or subdirectory of it");
  }

  bool uses_all_ranks() const override { return true; }

  Summary run(const Context& context) override {
    job_.model = model_;
    job_.output = output_;
    job_.format = parse_output_format(format_);
    job_.gallery = gallery_;
    job_.draw_directory = draw_directory_;
    job_.resume = context.resume;
    return to_summary(
        run_predict({job_, {inputs_.begin(), inputs_.end()}, images_, split_}, context.runtime, context.observer));
  }

 private:
  PredictJob job_;
  std::string model_, output_, format_, gallery_, draw_directory_, images_, split_;
  std::vector<std::string> inputs_;
};

}  // namespace

std::unique_ptr<Command> make_predict_command(const Parser& parser) { return make_command<Predict>(parser); }

}  // namespace impasto::cli
