#include "pipelines/inference/annotated_images.h"

#include "base/directory_walk.h"
#include "base/error.h"
#include "data/image/image_file.h"
#include "data/visualization.h"

namespace impasto {
namespace {

constexpr std::string_view kSuffix = "-boxes";

}  // namespace

AnnotatedImageWriter::AnnotatedImageWriter(const fs::path& directory, const ImageList& inputs,
                                           std::vector<std::string> classes)
    : directory_(fs::weakly_canonical(fs::absolute(directory))), classes_(std::move(classes)) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Sample input = inputs[index];
    if (input.name.contains(kSuffix)) reserved_paths_.insert(fs::weakly_canonical(input.file));
  }
}

bool AnnotatedImageWriter::has_outputs(const fs::path& directory) {
  const auto is_output = [](const fs::path& file) { return file.stem().string().contains(kSuffix); };
  return fs::is_directory(directory) && !list_files(directory, is_output).empty();
}

void AnnotatedImageWriter::add(const Sample& sample, const std::vector<Detection>& detections) {
  Image image = read_image(sample.file);
  draw_detections(image, detections, classes_);
  write_image(reserve_path(sample), image);
}

fs::path AnnotatedImageWriter::reserve_path(const Sample& sample) {
  fs::path stem = directory_;
  const fs::path name = fs::path(sample.name).relative_path().replace_extension();
  for (const fs::path& component : name) {
    if (component != ".." && component != ".")
      stem /= component;  // Prevents path traversal through annotated file names.
  }
  for (int number = 1;; ++number) {
    fs::path path = fmt::format("{}{}{}.jpg", stem.string(), kSuffix, number > 1 ? fmt::format("-{}", number) : "");
    if (reserved_paths_.insert(path).second) return path;
  }
}

}  // namespace impasto
