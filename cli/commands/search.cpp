#include "pipelines/search.h"

#include "cli/command.h"
#include "cli/result_summaries.h"

namespace impasto::cli {
namespace {

class Search : public Command {
 public:
  explicit Search(const Parser& parser) {
    parser.add_required_option("INDEX", "", &index_, "A directory that `impasto index` wrote");
    parser.add_option("--text", "TEXT", &text_, "Find the images that match this English description");
    parser.add_option("--image", "FILE", &image_, "Find the images that resemble this one");
    parser.add_option("-k", "N", &job_.result_count, "Number of results (default 20)");
    parser.add_option("--report", "FILE.html", &report_, "Also write a gallery of the results, to open in a browser");
    parser.add_option("--backbone", "NAME|DIR", &job_.backbone, "The index's transformer, if it has moved");
  }

  Summary run(const Context& context) override {
    require<UsageError>(text_.has_value() != image_.has_value(), "search needs exactly one of --text and --image");
    job_.index = index_;
    job_.report = report_;
    if (text_) job_.query = TextQuery{*text_};
    if (image_) job_.query = fs::path(*image_);
    return to_summary(search_index(job_, context.runtime, context.observer));
  }

 private:
  SearchJob job_;
  std::string index_, report_;
  std::optional<std::string> text_, image_;
};

}  // namespace

std::unique_ptr<Command> make_search_command(const Parser& parser) { return make_command<Search>(parser); }

}  // namespace impasto::cli
