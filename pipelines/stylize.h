#pragma once

#include <optional>
#include <variant>

#include "pipelines/common/runtime.h"
#include "pipelines/stylization/stylize_job.h"

namespace impasto {

/// Writes each photo in `styles_per_photo` randomly sampled styles, plus manifest.jsonl and, for box labels,
/// annotations.json. Returns the number of output images.
int64_t stylize(const StylizeJob& job, const Runtime& runtime, Observer& observer);

/// The `stylize` command's options.
struct StylizeRequest {
  fs::path photos, styles;
  fs::path images;  ///< With `split` and `classes`, the DataOptions of `photos`.
  std::string split;
  std::vector<std::string> classes;
  std::vector<std::string> extensions;  ///< Use only the files with one of these. Empty uses all.
  StylizeJob job;                       ///< Its datasets are ignored.
};

struct StylizeResult {
  fs::path output;
  int64_t image_count = 0;
  double seconds = 0;
};

/// Opens the datasets and calls stylize().
StylizeResult run_stylize(const StylizeRequest& request, const Runtime& runtime, Observer& observer);

using ImageOrFile = std::variant<Image, fs::path>;

/// Returns the image that stylize() would write for `photo` and `style`. A single Johnson net takes no `style`. Of
/// `job`, only the stylizer, alpha, the sizes and the crop are used.
Image stylize_image(const ImageOrFile& photo, const std::optional<ImageOrFile>& style, const StylizeJob& job,
                    const Runtime& runtime);

}  // namespace impasto
