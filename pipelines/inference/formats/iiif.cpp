#include "data/iiif/iiif.h"

#include <cmath>

#include "base/error.h"
#include "data/iiif/iiif_source.h"
#include "data/image/image_file.h"
#include "pipelines/inference/canvas_coordinates.h"
#include "pipelines/inference/formats/formats.h"
#include "pipelines/inference/formats/image_names.h"

namespace impasto {
namespace {

constexpr const char* kDefaultBaseUrl = "http://localhost:8000/";
constexpr std::string_view kReservedCharacters = ":/?#@!$&'()*+,;=%";

/// Returns a media fragment, whose coordinates are integers. `unit` is empty for pixels.
std::string format_fragment(const Rect& rect, std::string_view unit = "") {
  const auto left = std::lround(rect.x), top = std::lround(rect.y);
  return fmt::format("#xywh={}{},{},{},{}", unit, left, top, std::max(std::lround(rect.right()) - left, 1L),
                     std::max(std::lround(rect.bottom()) - top, 1L));
}

JsonObject make_text_body(const std::string& text, const char* purpose) {
  return {{"type", "TextualBody"}, {"purpose", purpose}, {"value", text}, {"format", "text/plain"}};
}

JsonArray make_bodies(const ClassInfo& info) {
  JsonArray bodies{make_text_body(info.name, "tagging")};
  if (is_http_url(info.identifier)) {
    bodies.add(JsonObject{{"type", "SpecificResource"},
                          {"purpose", "tagging"},
                          {"source", percent_encode(info.identifier, kReservedCharacters)}});
  } else if (!info.identifier.empty()) {
    bodies.add(make_text_body(info.identifier, "classifying"));
  }
  return bodies;
}

/// Writes one AnnotationPage of IIIF Presentation 3.
class IiifWriter : public PredictionWriter {
 public:
  explicit IiifWriter(const WriterContext& context)
      : context_(context),
        names_(context.job.images),
        base_url_(get_base_url(context.job, kDefaultBaseUrl)),
        page_id_(base_url_ + percent_encode(context.job.output.filename().native())),
        file_(context.staged_path,
              {{"@context", "http://iiif.io/api/presentation/3/context.json"},
               {"id", page_id_},
               {"type", "AnnotationPage"}},
              "items") {
    if (context.job.base_url.empty())
      context.observer.note(fmt::format("the annotations' IDs start with {}; --base-url sets another", base_url_));
  }

  void add(const Sample& sample, const ImagePrediction& prediction) override {
    const std::string target = sample.iiif ? sample.iiif->canvas_id : names_.get_url(sample, base_url_);
    const std::vector<std::string> fragments = make_fragments(sample, prediction.accepted);
    for (size_t index = 0; index < fragments.size(); ++index) {
      const Detection& detection = prediction.accepted[index];
      const JsonObject confidence{
          {"label", JsonObject{{"en", JsonArray{"Confidence"}}}},
          {"value", JsonObject{{"none", JsonArray{confidence_to_json(detection.score).dump()}}}}};
      file_.add(JsonObject{{"id", fmt::format("{}#{}", page_id_, ++annotation_count_)},
                           {"type", "Annotation"},
                           {"motivation", "tagging"},
                           {"body", make_bodies(context_.classes.at(detection.label))},
                           {"target", target + fragments[index]},
                           {"metadata", JsonArray{confidence}}}
                    .dump());
    }
  }

  void commit() override { file_.commit(); }

 private:
  std::vector<std::string> make_fragments(const Sample& sample, const std::vector<Detection>& detections) const {
    const IiifSource* source = sample.iiif.get();
    if (!context_.has_boxes) {
      const bool is_partial = source != nullptr && !source->canvas_region.empty() &&
                              source->canvas_region != Rect::from_size(source->canvas_size);
      return std::vector(detections.size(), is_partial ? format_fragment(source->canvas_region) : "");
    }
    std::vector<std::string> fragments;
    for (const Detection& detection : to_canvas_coordinates(sample, detections)) {
      const Rect rect = Rect::from_box(detection.box);
      if (source != nullptr && source->canvas_region.empty()) {
        const Size size = read_image_size(sample.file);
        fragments.push_back(format_fragment(rect.scaled(100.0 / size.width, 100.0 / size.height), "percent:"));
      } else {
        fragments.push_back(format_fragment(rect));
      }
    }
    return fragments;
  }

  WriterContext context_;
  ImageNames names_;
  std::string base_url_, page_id_;
  RecordWriter file_;
  int64_t annotation_count_ = 0;
};

}  // namespace

std::unique_ptr<PredictionWriter> make_iiif_writer(const WriterContext& context) {
  return std::make_unique<IiifWriter>(context);
}

}  // namespace impasto
