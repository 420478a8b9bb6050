// Streaming writers for predictions. Here, the extension selects the format: .csv, .jsonl or .json; any other throws
// UsageError. formats/ has the writers of --format. The writers are not thread-safe.
#pragma once

#include <string>
#include <vector>

#include "base/json_writer.h"
#include "data/dataset.h"
#include "pipelines/common/class_list.h"
#include "pipelines/inference/prediction.h"

namespace impasto {

/// Throws unless the model's output for `file` is finite, since JSON cannot represent NaN.
void require_finite(double value, std::string_view file);
void require_finite(const std::vector<Detection>& detections, std::string_view file);

JsonValue confidence_to_json(float confidence);

class PredictionWriter {
 public:
  virtual ~PredictionWriter() = default;

  /// If it throws UnreadableFile, it has written nothing for the sample.
  virtual void add(const Sample& sample, const ImagePrediction& prediction) = 0;
  /// Publishes the file atomically.
  virtual void commit() = 0;
};

/// Writes text records: CSV rows or JSON values.
class RecordWriter {
 public:
  enum class Format { csv, json_lines, json };

  /// `csv_header` is used only in a .csv file.
  explicit RecordWriter(const fs::path& path, std::string_view csv_header = "");
  /// Writes a JSON object that has the `members`, followed by the array `key` of the records.
  RecordWriter(const fs::path& path, const JsonObject& members, std::string_view key);

  static Format get_format(const fs::path& path);
  Format format() const { return format_; }
  void add(const std::string& record);
  /// Ends the object's current array and starts the next.
  void start_array(std::string_view key);
  void commit();

 private:
  Format format_;
  AtomicFileWriter file_;
  bool is_empty_ = true, is_object_ = false;
};

/// Writes one record per tag, or one with no class for an image without tags.
class ClassPredictionWriter : public PredictionWriter {
 public:
  ClassPredictionWriter(const fs::path& path, ClassList classes);

  void add(const Sample& sample, const ImagePrediction& prediction) override;
  void commit() override { records_.commit(); }

 private:
  void add_record(const std::string& file, const ClassInfo& info, float confidence);

  ClassList classes_;
  bool has_identifiers_;
  RecordWriter records_;
};

/// The .json format is COCO's results format.
class DetectionWriter : public PredictionWriter {
 public:
  /// A Detection's label indexes both `classes` and `category_ids`.
  DetectionWriter(const fs::path& path, ClassList classes, std::vector<int64_t> category_ids);

  void add(const Sample& sample, const ImagePrediction& prediction) override;
  void commit() override { records_.commit(); }

 private:
  void add_csv(const std::string& file, const std::vector<Detection>& detections);
  void add_json_line(const std::string& file, const std::vector<Detection>& detections);
  void add_coco(const Sample& sample, const std::vector<Detection>& detections);

  ClassList classes_;
  bool has_identifiers_;
  RecordWriter records_;
  std::vector<int64_t> category_ids_;
  int64_t image_count_ = 0;
};

}  // namespace impasto
