#include "pipelines/common/model_source.h"

#include <algorithm>

#include "base/text.h"
#include "data/hub/hub.h"

namespace impasto {
namespace {

JsonConfig read_config_file(const fs::path& path) {
  constexpr int kMaxMegabytes = 16;
  require_max_file_size(path, kMaxMegabytes);
  return JsonConfig(read_text(path), path.string());
}

/// Calls `find`. The hub client's errors suggest a directory; for a default transformer, this adds its files.
auto with_file_list(const BackboneInfo* info, const auto& find) {
  try {
    return find();
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    if (info == nullptr || info->transformer_config.empty()) throw;
    fail("{} The directory needs config.json, preprocessor_config.json{} and model.safetensors.", error.what(),
         info->architecture == "siglip" ? ", spiece.model" : "");
  }
}

}  // namespace

ModelSource::ModelSource(const std::string& name, Observer& observer) : name_(name), observer_(observer) {
  if (const fs::path path = name; fs::is_regular_file(path)) {
    if (path.filename() == "model.safetensors" || path.filename() == "pytorch_model.bin")
      repository_ = path.has_parent_path() ? path.parent_path() : ".";
    return;
  }
  const BackboneInfo* info = find_backbone_info(name);
  const bool is_model_directory = fs::exists(fs::path(name) / "config.json");
  if (info != nullptr && !info->hub_id.empty() && !is_model_directory) name_ = info->hub_id;
  repository_ = name_;
}

const BackboneInfo* ModelSource::find_default_info() const {
  const std::span infos = get_backbone_infos();
  const auto found = std::ranges::find(infos, name_, &BackboneInfo::hub_id);
  return found == infos.end() || fs::exists(name_) ? nullptr : &*found;
}

fs::path ModelSource::get_file(const std::string& file_name) const {
  require(!repository_.empty(), "{} is only a weights file; expected a model directory that also has {}", name_,
          file_name);
  return with_file_list(find_default_info(), [&] { return find_repository_file(repository_, file_name, observer_); });
}

JsonConfig ModelSource::read_config(const std::string& file_name) const {
  return read_config_file(get_file(file_name));
}

std::optional<JsonConfig> ModelSource::find_config(const std::string& file_name) const {
  if (repository_.empty()) return {};
  const auto find = [&] { return find_optional_repository_file(repository_, file_name, observer_); };
  return with_file_list(find_default_info(), find).transform(read_config_file);
}

fs::path ModelSource::get_weights_file() const {
  return fs::absolute(with_file_list(find_default_info(), [&] { return find_weights(name_, observer_); }));
}

}  // namespace impasto
