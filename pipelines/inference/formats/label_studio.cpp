#include <algorithm>

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/text.h"
#include "data/image/image_file.h"
#include "pipelines/inference/formats/formats.h"
#include "pipelines/inference/formats/image_names.h"

namespace impasto {
namespace {

constexpr const char* kLocalFilesUrl = "/data/local-files/?d=";

/// The controls have the names that they have in Label Studio's own templates.
const char* get_control_name(bool has_boxes) { return has_boxes ? "label" : "choice"; }

std::string format_labeling_config(const WriterContext& context) {
  const char* control = context.has_boxes ? "RectangleLabels" : "Choices";
  std::string config =
      fmt::format("<View>\n  <Image name=\"image\" value=\"$image\"/>\n  <{} name=\"{}\" toName=\"image\"{}>\n",
                  control, get_control_name(context.has_boxes), context.has_boxes ? "" : R"( choice="multiple")");
  for (int label = 0; label < std::ssize(context.classes); ++label) {
    if (!context.filter.keeps(label)) continue;
    const ClassInfo& info = context.classes[label];
    config +=
        fmt::format("    <{} value=\"{}\"{}/>\n", context.has_boxes ? "Label" : "Choice", escape_markup(info.name),
                    info.identifier.empty() ? "" : " hint=\"" + escape_markup(info.identifier) + '"');
  }
  return config + fmt::format("  </{}>\n</View>\n", control);
}

/// Writes a list of tasks, each with one prediction.
class LabelStudioWriter : public PredictionWriter {
 public:
  explicit LabelStudioWriter(const WriterContext& context)
      : context_(context),
        names_(context.job.images),
        base_url_(get_base_url(context.job, kLocalFilesUrl)),
        file_(context.staged_path) {}

  void add(const Sample& sample, const ImagePrediction& prediction) override {
    const std::vector<Detection>& accepted = prediction.accepted;
    // Label Studio can order tasks by this score, to review the least certain first.
    float score = accepted.empty() && !prediction.rejected.empty() ? 1 - prediction.rejected.front().score : 1;
    for (const Detection& detection : accepted) score = std::min(score, detection.score);
    JsonArray results;
    if (!accepted.empty())
      results = context_.has_boxes ? make_rectangles(sample, accepted) : JsonArray{make_choices(accepted, score)};
    const JsonObject record{{"model_version", "impasto"}, {"score", confidence_to_json(score)}, {"result", results}};
    file_.add(JsonObject{{"data", JsonObject{{"image", names_.get_url(sample, base_url_)}}},
                         {"predictions", JsonArray{record}}}
                  .dump());
  }

  void commit() override {
    file_.commit();
    const fs::path config_path = get_labeling_config_path(context_.job);
    if (context_.job.overwrite || !path_exists(config_path)) write_file(config_path, format_labeling_config(context_));
    std::string note = fmt::format("in Label Studio, use {} as the labeling interface", config_path.string());
    if (context_.job.base_url.empty() && !names_.root().empty()) {
      note += fmt::format(", and add {} as local storage under the document root {}", names_.root().string(),
                          names_.root().parent_path().string());
    }
    context_.observer.note(note);
  }

 private:
  JsonObject make_result(const char* type, const JsonObject& value, float score) {
    return {{"id", fmt::format("impasto{}", ++result_count_)},
            {"type", type},
            {"from_name", get_control_name(context_.has_boxes)},
            {"to_name", "image"},
            {"value", value},
            {"score", confidence_to_json(score)}};
  }

  JsonArray make_rectangles(const Sample& sample, const std::vector<Detection>& detections) {
    const Size size = read_image_size(sample.file);
    JsonArray results;
    for (const auto& [box, label, score] : detections) {
      const Rect percent = Rect::from_box(box).scaled(100.0 / size.width, 100.0 / size.height);
      const ClassInfo& info = context_.classes.at(label);
      const JsonObject value{{"x", to_json_fixed(percent.x, 4)},
                             {"y", to_json_fixed(percent.y, 4)},
                             {"width", to_json_fixed(percent.width, 4)},
                             {"height", to_json_fixed(percent.height, 4)},
                             {"rotation", 0},
                             {"rectanglelabels", JsonArray{info.name}}};
      JsonObject result = make_result("rectanglelabels", value, score);
      result.add("original_width", size.width).add("original_height", size.height).add("image_rotation", 0);
      if (!info.identifier.empty()) result.add("meta", JsonObject{{"text", JsonArray{info.identifier}}});
      results.add(result);
    }
    return results;
  }

  /// All choices are one result with one score, so each tag's confidence goes into the result's notes.
  JsonObject make_choices(const std::vector<Detection>& tags, float score) {
    JsonArray choices, notes;
    for (const Detection& tag : tags) {
      const ClassInfo& info = context_.classes.at(tag.label);
      choices.add(info.name);
      notes.add(trim(fmt::format("{} {} {}", info.name, confidence_to_json(tag.score).dump(), info.identifier)));
    }
    return make_result("choices", {{"choices", choices}}, score).add("meta", JsonObject{{"text", notes}});
  }

  WriterContext context_;
  ImageNames names_;
  std::string base_url_;
  RecordWriter file_;
  int64_t result_count_ = 0;
};

}  // namespace

std::unique_ptr<PredictionWriter> make_label_studio_writer(const WriterContext& context) {
  return std::make_unique<LabelStudioWriter>(context);
}

fs::path get_labeling_config_path(const PredictJob& job) {
  return job.format == OutputFormat::label_studio ? fs::path(job.output).replace_extension(".config.xml") : fs::path();
}

}  // namespace impasto
