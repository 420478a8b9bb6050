#include "pipelines/inference/prediction_writer.h"

#include <array>
#include <cmath>

#include "base/csv.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "pipelines/inference/canvas_coordinates.h"
#include "pipelines/inference/detection_results.h"

namespace impasto {
namespace {

using Format = RecordWriter::Format;

constexpr int kScoreDecimalCount = 6, kCoordinateDecimalCount = 2;

/// Returns the image id for a file with no annotations: its stem if that is numeric, as in COCO, else `position`.
int64_t get_unannotated_image_id(const fs::path& file, int64_t position) {
  const std::string stem = file.stem();
  const bool is_number = !stem.empty() && stem.size() < 16 && stem.find_first_not_of("0123456789") == std::string::npos;
  return is_number ? std::stoll(stem) : position;
}

/// Returns a row's last cell with its comma, or nothing if the table has no identifier column.
std::string format_identifier_cell(bool has_identifiers, std::string_view identifier) {
  return has_identifiers ? ',' + escape_csv_cell(identifier) : "";
}

JsonValue to_json_or_null(const std::string& text) { return text.empty() ? JsonValue() : JsonValue(text); }

}  // namespace

Format RecordWriter::get_format(const fs::path& path) {
  const std::string extension = get_extension(path);
  require<UsageError>(!fs::is_directory(path), "cannot write {}: it is a directory", path.string());
  if (extension == ".csv") return Format::csv;
  if (extension == ".jsonl") return Format::json_lines;
  if (extension == ".json") return Format::json;
  fail<UsageError>("cannot write {}: the name must end in .csv, .jsonl or .json", path.string());
}

void require_finite(double value, std::string_view file) {
  require(std::isfinite(value), "{}: the model's output is not finite", file);
}

void require_finite(const std::vector<Detection>& detections, std::string_view file) {
  for (const auto& [box, label, score] : detections) require_finite(score + Rect::from_box(box).area(), file);
}

JsonValue confidence_to_json(float confidence) { return to_json_fixed(confidence, kScoreDecimalCount); }

RecordWriter::RecordWriter(const fs::path& path, std::string_view csv_header) : format_(get_format(path)), file_(path) {
  if (format_ == Format::csv) add(std::string(csv_header));
  if (format_ == Format::json) file_.write("[");
}

RecordWriter::RecordWriter(const fs::path& path, const JsonObject& members, std::string_view key)
    : format_(Format::json), file_(path), is_object_(true) {
  const std::string text = JsonObject(members).add(key, JsonArray()).dump();
  file_.write(text.substr(0, text.rfind(']')));
}

void RecordWriter::add(const std::string& record) {
  file_.write(format_ == Format::json ? (is_empty_ ? "\n" : ",\n") + record : record + '\n');
  is_empty_ = false;
}

void RecordWriter::start_array(std::string_view key) {
  file_.write(fmt::format("\n],{}:[", JsonValue(key).dump()));
  is_empty_ = true;
}

void RecordWriter::commit() {
  if (format_ == Format::json) file_.write(is_object_ ? "\n]}\n" : "\n]\n");
  file_.commit();
}

ClassPredictionWriter::ClassPredictionWriter(const fs::path& path, ClassList classes)
    : classes_(std::move(classes)),
      has_identifiers_(has_identifiers(classes_)),
      records_(path, "file,class,confidence" + format_identifier_cell(has_identifiers_, "identifier")) {}

void ClassPredictionWriter::add(const Sample& sample, const ImagePrediction& prediction) {
  const std::string file = get_display_name(sample);
  for (const Detection& tag : prediction.accepted) add_record(file, classes_.at(tag.label), tag.score);
  if (prediction.accepted.empty()) add_record(file, {}, prediction.rejected.at(0).score);
}

void ClassPredictionWriter::add_record(const std::string& file, const ClassInfo& info, float confidence) {
  require_finite(confidence, file);
  if (records_.format() == Format::csv) {
    records_.add(fmt::format("{},{},{:.6f}{}", escape_csv_cell(to_valid_utf8(file)), escape_csv_cell(info.name),
                             confidence, format_identifier_cell(has_identifiers_, info.identifier)));
  } else {
    JsonObject record{
        {"file", file}, {"class", to_json_or_null(info.name)}, {"confidence", confidence_to_json(confidence)}};
    if (has_identifiers_) record.add("identifier", to_json_or_null(info.identifier));
    records_.add(record.dump());
  }
}

DetectionWriter::DetectionWriter(const fs::path& path, ClassList classes, std::vector<int64_t> category_ids)
    : classes_(std::move(classes)),
      has_identifiers_(has_identifiers(classes_)),
      records_(path,
               "file,class,confidence,left,top,right,bottom" + format_identifier_cell(has_identifiers_, "identifier")),
      category_ids_(std::move(category_ids)) {}

void DetectionWriter::add(const Sample& sample, const ImagePrediction& prediction) {
  const std::string file = get_display_name(sample);
  const std::vector<Detection> detections = to_canvas_coordinates(sample, prediction.accepted);
  require_finite(detections, file);
  ++image_count_;
  switch (records_.format()) {
    case Format::csv: return add_csv(escape_csv_cell(to_valid_utf8(file)), detections);
    case Format::json_lines: return add_json_line(file, detections);
    case Format::json: return add_coco(sample, detections);
  }
}

void DetectionWriter::add_csv(const std::string& file, const std::vector<Detection>& detections) {
  // Records that the image was processed.
  if (detections.empty()) records_.add(file + ",,,,,," + format_identifier_cell(has_identifiers_, ""));
  for (const auto& [box, label, score] : detections) {
    const ClassInfo& info = classes_.at(label);
    records_.add(fmt::format("{},{},{:.6f},{:.2f},{:.2f},{:.2f},{:.2f}{}", file, escape_csv_cell(info.name), score,
                             box.left, box.top, box.right, box.bottom,
                             format_identifier_cell(has_identifiers_, info.identifier)));
  }
}

void DetectionWriter::add_json_line(const std::string& file, const std::vector<Detection>& detections) {
  const auto round_coordinate = [](float value) { return to_json_fixed(value, kCoordinateDecimalCount); };
  JsonArray list;
  for (const auto& [box, label, score] : detections) {
    JsonObject record{{"class", classes_.at(label).name},
                      {"confidence", confidence_to_json(score)},
                      {"box", to_json_array(std::array{box.left, box.top, box.right, box.bottom}, round_coordinate)}};
    if (has_identifiers_) record.add("identifier", to_json_or_null(classes_[label].identifier));
    list.add(record);
  }
  records_.add(JsonObject{{"file", file}, {"detections", list}}.dump());
}

/// Writes full precision, so that evaluating the file gives the same metrics as evaluating the model.
void DetectionWriter::add_coco(const Sample& sample, const std::vector<Detection>& detections) {
  const bool is_annotated = sample.size != Size{};
  const int64_t id = is_annotated ? sample.id : get_unannotated_image_id(sample.file, image_count_);
  for (const auto& [rect, label, score] : to_box_results(sample, detections)) {
    JsonObject record{{"image_id", sample.text_id.empty() ? JsonValue(id) : JsonValue(sample.text_id)},
                      {"category_id", category_ids_.at(label)},
                      {"bbox", JsonArray{rect.x, rect.y, rect.width, rect.height}},
                      {"score", score}};
    if (!is_annotated) record.add("file_name", sample.name);
    if (has_identifiers_) record.add("identifier", to_json_or_null(classes_.at(label).identifier));
    records_.add(record.dump());
  }
}

}  // namespace impasto
