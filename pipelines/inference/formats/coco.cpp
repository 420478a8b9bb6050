#include <fstream>

#include "base/error.h"
#include "data/iiif/iiif_source.h"
#include "data/image/image_file.h"
#include "pipelines/inference/formats/formats.h"
#include "pipelines/inference/formats/image_names.h"

namespace impasto {
namespace {

/// Datumaro, and therefore CVAT, reads the ID 0 as "no category".
int get_category_id(int label) { return label + 1; }

JsonObject make_header(const WriterContext& context) {
  JsonArray categories;
  for (int label = 0; label < std::ssize(context.classes); ++label) {
    if (!context.filter.keeps(label)) continue;
    const ClassInfo& info = context.classes[label];
    JsonObject category{{"id", get_category_id(label)}, {"name", info.name}, {"supercategory", ""}};
    if (!info.identifier.empty()) category.add("identifier", info.identifier);
    categories.add(category);
  }
  return {{"info", JsonObject{{"description", "Predictions by Impasto"}}},
          {"licenses", JsonArray()},
          {"categories", categories}};
}

/// The annotations follow all of the images, so they are buffered in a temporary file.
class CocoWriter : public PredictionWriter {
 public:
  explicit CocoWriter(const WriterContext& context)
      : has_boxes_(context.has_boxes),
        names_(context.job.images),
        buffer_path_(context.staged_path.parent_path() / "annotations.jsonl"),
        annotations_(buffer_path_),
        file_(context.staged_path, make_header(context), "images") {}

  void add(const Sample& sample, const ImagePrediction& prediction) override {
    const Size size = read_image_size(sample.file);
    JsonObject image{{"id", ++image_count_},
                     {"file_name", sample.iiif ? names_.get_absolute_path(sample) : names_.get_relative_path(sample)},
                     {"width", size.width},
                     {"height", size.height}};
    if (sample.iiif) image.add("source_url", sample.iiif->url);
    file_.add(image.dump());

    const auto round = [](double value) { return to_json_fixed(value, 2); };
    for (const auto& [box, label, score] : prediction.accepted) {
      // COCO has no image-level labels.
      const Rect rect = has_boxes_ ? Rect::from_box(box) : Rect::from_size(size);
      annotations_.add(
          JsonObject{{"id", ++annotation_count_},
                     {"image_id", image_count_},
                     {"category_id", get_category_id(label)},
                     {"bbox", JsonArray{round(rect.x), round(rect.y), round(rect.width), round(rect.height)}},
                     {"area", round(rect.area())},
                     {"segmentation", JsonArray()},
                     {"iscrowd", 0},
                     {"score", confidence_to_json(score)}}
              .dump());
    }
  }

  void commit() override {
    annotations_.commit();
    file_.start_array("annotations");
    std::ifstream buffer(buffer_path_);
    for (std::string line; std::getline(buffer, line);) file_.add(line);
    require(buffer.eof(), "cannot read {}", buffer_path_.string());
    fs::remove(buffer_path_);
    file_.commit();
  }

 private:
  bool has_boxes_;
  ImageNames names_;
  fs::path buffer_path_;
  RecordWriter annotations_, file_;
  int64_t image_count_ = 0, annotation_count_ = 0;
};

}  // namespace

std::unique_ptr<PredictionWriter> make_coco_writer(const WriterContext& context) {
  return std::make_unique<CocoWriter>(context);
}

}  // namespace impasto
