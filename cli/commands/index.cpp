#include "pipelines/index.h"

#include "cli/command.h"
#include "cli/result_summaries.h"

namespace impasto::cli {
namespace {

class Index : public Command {
 public:
  explicit Index(const Parser& parser) {
    parser.add_required_option("IMAGES", "", &inputs_, "Images, directories of images, or IIIF manifests");
    parser.add_required_option("-o,--output", "INDEX", &output_, "A new directory, or an index to update or resume");
    parser.add_option("--backbone", "NAME|DIR", &backbone_,
                      "siglip (the default), dinov2 (no search by text), a Hugging Face name or a directory");
  }

  bool uses_all_ranks() const override { return true; }

  Summary run(const Context& context) override {
    const IndexJob job{{inputs_.begin(), inputs_.end()}, output_, backbone_};
    return to_summary(index_images(job, context.runtime, context.observer));
  }

 private:
  std::vector<std::string> inputs_;
  std::string output_, backbone_;
};

}  // namespace

std::unique_ptr<Command> make_index_command(const Parser& parser) { return make_command<Index>(parser); }

}  // namespace impasto::cli
