#pragma once

#include "pipelines/inference/predict_job.h"

namespace impasto {

/// Names local images relative to the deepest directory that contains all of a job's inputs, so that the names are
/// distinct and stay valid on another machine.
class ImageNames {
 public:
  explicit ImageNames(const ImageList& images);

  /// Absolute. Empty if no image is local.
  const fs::path& root() const { return root_; }
  fs::path get_absolute_path(const Sample& sample) const;
  fs::path get_relative_path(const Sample& sample) const;
  /// Returns the URL of an IIIF image. For another, it is `base_url`, root()'s own name and the relative path.
  std::string get_url(const Sample& sample, const std::string& base_url) const;

 private:
  fs::path working_directory_ = fs::current_path(), root_;
};

/// Returns the job's base URL with a final slash, or `default_url` if it has none.
std::string get_base_url(const PredictJob& job, const std::string& default_url);

/// Percent-encodes each byte of `text` that is neither unreserved in a URL nor in `kept_characters`.
std::string percent_encode(std::string_view text, std::string_view kept_characters = "/");

}  // namespace impasto
