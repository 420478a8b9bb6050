#pragma once

#include "data/image_list.h"
#include "pipelines/inference/prediction.h"

namespace impasto {

/// See docs/outputs.md. With `table`, the output's extension selects CSV, JSON Lines or JSON.
enum class OutputFormat { table, xmp, iiif, label_studio, coco };

/// Takes the value of --format, which is empty for `table`. Throws UsageError.
OutputFormat parse_output_format(const std::string& name);
std::string_view get_format_name(OutputFormat format);

struct PredictJob {
  fs::path model;  ///< A classifier or detector file, its run directory, or "built-in".
  ImageList images;
  fs::path output;                      ///< A .csv, .jsonl or .json file, or for XMP a directory.
  fs::path gallery;                     ///< An .html file, or empty for no gallery.
  fs::path draw_directory;              ///< Detectors only: where to write images with boxes drawn, or empty.
  std::optional<float> min_confidence;  ///< See PredictOptions for this, `top_k` and `classes`.
  bool resume = false;
  bool overwrite = false;
  std::optional<int> top_k;
  std::vector<std::string> classes;
  OutputFormat format = OutputFormat::table;
  std::string base_url;  ///< For IIIF and Label Studio: where the output and the image directory are served.
  std::string backbone;  ///< Replaces the stored location of the model's frozen transformer, if not empty.
};

}  // namespace impasto
