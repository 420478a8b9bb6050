#include <unistd.h>

#include <map>
#include <set>

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/text.h"
#include "data/image/image_file.h"
#include "pipelines/inference/formats/formats.h"
#include "pipelines/inference/formats/image_names.h"
#include "pipelines/inference/formats/xmp_predictions.h"

namespace impasto {
namespace {

constexpr uintmax_t kMaxSidecarMegabytes = 64;

/// Returns `base` with the suffix .xmp or .XMP if such a file exists, or else an empty path.
fs::path find_with_suffix(const fs::path& base) {
  for (const char* suffix : {".xmp", ".XMP"}) {
    if (path_exists(base.native() + suffix)) return base.native() + suffix;
  }
  return {};
}

std::string read_sidecar(const fs::path& path) {
  require<UnreadableFile>(fs::is_regular_file(path), "it is not a regular file");
  require<UnreadableFile>(fs::file_size(path) <= kMaxSidecarMegabytes * 1'000'000, "it exceeds the limit of {} MB",
                          kMaxSidecarMegabytes);
  return read_file(path);
}

/// Replaces the contents of the file that `link` resolves to, and keeps its permissions.
void replace_sidecar(const fs::path& link, const std::string& packet) {
  const fs::path path = fs::canonical(link);
  const fs::perms permissions = fs::status(path).permissions();
  require<UnreadableFile>(access(path.c_str(), W_OK) == 0 && (permissions & fs::perms::owner_write) != fs::perms::none,
                          "it is read-only");
  AtomicFileWriter file(path);
  file.write(packet);
  file.sync();  // Its other fields may exist nowhere else.
  file.commit();
  std::error_code ignored;  // Some network file systems have fixed permissions.
  fs::permissions(path, permissions, ignored);
}

std::vector<Detection> to_relative_boxes(const fs::path& image, std::vector<Detection> detections) {
  if (detections.empty()) return detections;
  const ImageHeader header = read_image_header(image);
  for (Detection& detection : detections) {
    const Rect stored = header.orientation.inverse().apply(Rect::from_box(detection.box), header.oriented_size());
    detection.box = stored.scaled(1.0 / header.stored_size.width, 1.0 / header.stored_size.height).corners();
  }
  return detections;
}

/// Writes each sidecar atomically as it is added. An update is idempotent, so a stopped job can repeat it.
class XmpWriter : public PredictionWriter {
 public:
  explicit XmpWriter(const WriterContext& context)
      : context_(context), names_(context.job.images), directory_(fs::canonical(context.job.output)) {
    for (int label = 0; label < std::ssize(context.classes); ++label) {
      if (context.filter.keeps(label)) predicted_names_.emplace(trim(context.classes[label].name));
    }
  }

  void add(const Sample& sample, const ImagePrediction& prediction) override {
    const fs::path image = names_.get_absolute_path(sample);
    const fs::path base = is_within(fs::weakly_canonical(image.parent_path()), directory_)
                              ? image
                              : directory_ / names_.get_relative_path(sample);
    const fs::path existing = find_sidecar(base, image), adjacent = find_sidecar(image, image);
    // A new sidecar in another directory starts as the one next to the image, which it may be copied over later.
    const fs::path source = existing.empty() ? adjacent : existing;
    const XmpPredictions predictions{
        context_.classes,
        context_.has_boxes ? to_relative_boxes(sample.file, prediction.accepted) : prediction.accepted,
        context_.has_boxes,
        [&](const std::string& name) { return context_.job.overwrite || predicted_names_.contains(name); }};
    try {
      XmpDocument document(source.empty() ? "" : read_sidecar(source));
      const std::string original = document.serialize();
      update_xmp_predictions(document, predictions);
      const std::string packet = document.serialize();
      if (packet == original) return;
      if (!existing.empty()) return replace_sidecar(existing, packet);
      write_file(source.empty() ? fs::path(base.native() + ".xmp") : base.parent_path() / source.filename(), packet);
    } catch (const UnreadableFile& error) {
      fail<UnreadableFile>("{}: the sidecar was left unchanged: {}", source.string(), error.what());
    }
  }

  void commit() override {}

 private:
  /// Returns the existing NAME.EXT.xmp for `base`, which has the file name of `image`. Failing that, it returns an
  /// existing NAME.xmp, unless that may belong to another file, such as a raw one. Otherwise the path is empty.
  fs::path find_sidecar(const fs::path& base, const fs::path& image) {
    if (fs::path path = find_with_suffix(base); !path.empty()) return path;
    const fs::path path = find_with_suffix(fs::path(base).replace_extension());
    return path.empty() || has_shared_stem(image) ? fs::path() : path;
  }

  bool has_shared_stem(const fs::path& image) {
    const auto [counts, is_new] = stem_counts_.try_emplace(image.parent_path());
    if (is_new) {
      for (const std::string& name : list_directory(image.parent_path())) {
        if (get_extension(name) == ".xmp") continue;
        // NAME.xmp may be the sidecar of NAME.EXT, or of NAME.
        for (const std::string& key : std::set{to_lower(fs::path(name).stem().native()), to_lower(name)})
          ++counts->second[key];
      }
    }
    return counts->second[to_lower(image.stem().native())] > 1;
  }

  WriterContext context_;
  ImageNames names_;
  fs::path directory_;
  std::set<std::string> predicted_names_;
  std::map<fs::path, std::map<std::string, int>> stem_counts_;  ///< By directory.
};

}  // namespace

std::unique_ptr<PredictionWriter> make_xmp_writer(const WriterContext& context) {
  return std::make_unique<XmpWriter>(context);
}

}  // namespace impasto
