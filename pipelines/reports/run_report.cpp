#include "pipelines/reports/run_report.h"

#include <chrono>
#include <ranges>

#include "base/directory_walk.h"
#include "base/parallel.h"
#include "pipelines/common/output_directory.h"
#include "pipelines/reports/evaluation_record.h"
#include "pipelines/reports/page.h"
#include "pipelines/reports/thumbnail.h"

namespace impasto {
namespace {

constexpr int kExampleSize = 320, kTagExampleSize = 160;
constexpr size_t kMaxTagExampleCount = 250;  ///< Bounds the decoding time, which could exceed that of the run.

JsonObject make_run_identity() { return {{"type", "run"}}; }

std::string read_optional_file(const fs::path& file) { return path_exists(file) ? read_file(file) : ""; }

JsonObject make_run_record(const fs::path& run_directory) {
  return make_run_identity()
      .add("title", fs::canonical(run_directory).filename())
      .add("config", read_optional_file(run_directory / kConfigFileName))
      .add("metrics", read_optional_file(run_directory / kMetricsFileName));
}

JsonObject make_run_record(const fs::path& run_directory, const ModelFile& model) {
  const bool has_classes = model.kind() == "classifier" || model.kind() == "detector";
  return make_run_record(run_directory)
      .add("kind", model.kind())
      .add("architecture", model.get_text("architecture"))
      .add("classes", has_classes ? to_json_array(model.get_names("classes")) : JsonArray());
}

JsonObject make_tagging_record(const TaggingSummary& tagging) {
  const size_t examples_per_class = kMaxTagExampleCount / std::max<size_t>(tagging.classes.size(), 1);
  const auto format_example = [](const Sample& sample) {
    return JsonObject{{"file", get_display_name(sample)}, {"image", to_json_image(sample.file, kTagExampleSize)}};
  };
  std::vector<JsonValue> classes(tagging.classes.size());
  parallel_for(std::ssize(classes), [&](int64_t label) {
    const auto& [labeled_count, tagged_count, examples] = tagging.classes[label];
    classes[label] =
        JsonObject{{"labeled", labeled_count},
                   {"tagged", tagged_count},
                   {"examples", to_json_array(examples | std::views::take(examples_per_class), format_example)}};
  });
  return {{"type", "tagging"},
          {"art", tagging.art_count},
          {"untagged", tagging.untagged_count},
          {"classes", to_json_array(classes)}};
}

}  // namespace

void write_live_report(const fs::path& run_directory, int64_t completed_step_count, int64_t total_step_count) {
  Page page(run_directory / kReportName, "report.html");
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  page.add(make_run_record(run_directory)
               .add("progress", JsonObject{{"step", completed_step_count},
                                           {"steps", total_step_count},
                                           {"time", now / std::chrono::milliseconds(1)}}));
  page.commit();
}

void write_run_report(const fs::path& run_directory, const ModelFile& model, const std::vector<StyleExample>& examples,
                      const std::optional<TaggingSummary>& tagging) {
  Page page(run_directory / kReportName, "report.html");
  page.add(make_run_record(run_directory, model));
  if (tagging) page.add(make_tagging_record(*tagging));
  for (const auto& [photo, style, stylized] : examples) {
    page.add(JsonObject{{"type", "example"},
                        {"photo", to_json_image(photo, kExampleSize)},
                        {"style", to_json_image(style, kExampleSize)},
                        {"copy", to_json_image(stylized, kExampleSize)}});
  }
  page.commit();
}

std::optional<fs::path> find_run_directory(const ModelFile& model) {
  const fs::path file = model.origin();
  if (file.filename() != kModelFileName || !path_exists(file.parent_path() / kMetricsFileName)) return {};
  return file.has_parent_path() ? file.parent_path() : ".";
}

void add_to_run_report(const ModelFile& model, const EvaluationRecord& evaluation) {
  const fs::path run_directory = find_run_directory(model).value();
  const DirectoryLock lock = DirectoryLock::acquire_blocking(run_directory);
  Page page(run_directory / kReportName, "report.html");
  page.add(make_run_record(run_directory, model));
  for (const std::string& record : Page::read_records(run_directory / kReportName)) {
    if (!Page::has_leading_members(record, make_run_identity()) &&
        !Page::has_leading_members(record, evaluation.identity))
      page.add_serialized(record);
  }
  page.add(evaluation.json);
  page.commit();
}

void write_evaluation_report(const fs::path& path, const std::string& title, const EvaluationRecord& evaluation) {
  Page page(path, "report.html");
  page.add(make_run_identity().add("title", title));
  page.add(evaluation.json);
  page.commit();
}

}  // namespace impasto
