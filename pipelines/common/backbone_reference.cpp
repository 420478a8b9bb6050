#include "pipelines/common/backbone_reference.h"

#include "base/checksum.h"
#include "base/directory_walk.h"
#include "distributed/host_collectives.h"
#include "models/registry.h"

namespace impasto {

BackboneReference BackboneReference::create(const std::string& name, const std::string& architecture,
                                            uint64_t weights_checksum) {
  // As in ModelSource, an unrelated directory does not hide a hub name or an architecture's name.
  const bool is_path = path_exists(fs::path(name) / "config.json") || (path_exists(name) && !fs::is_directory(name));
  return {is_path ? fs::absolute(name).lexically_normal().string() : name, architecture,
          format_checksum(weights_checksum)};
}

BackboneReference BackboneReference::read(const ModelFile& file) {
  return {file.get_text("backbone"), file.get_text("architecture"), file.get_text("backbone_checksum")};
}

void BackboneReference::write(ModelFile& file) const {
  file.set_text("backbone", name).set_text("architecture", architecture).set_text("backbone_checksum", checksum);
}

std::string BackboneReference::resolve(const std::string& replacement) const {
  if (!replacement.empty()) return replacement;
  if (!fs::path(name).is_absolute() || broadcast(path_exists(name))) return name;
  return std::string(get_backbone_info(architecture).hub_id);
}

void BackboneReference::require_same_weights(const std::string& loaded_name, uint64_t loaded_checksum) const {
  require(format_checksum(loaded_checksum) == checksum,
          "{} has other weights than those that were in {}: expected checksum {}, got {}. Give the directory of the "
          "original weights with --backbone",
          loaded_name, name, checksum, format_checksum(loaded_checksum));
}

}  // namespace impasto
