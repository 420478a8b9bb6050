#include "pipelines/common/migrations.h"

#include "base/directory_walk.h"

namespace impasto {

namespace {

struct AddedKey {
  const char *method, *key, *previous_value;
};

constexpr AddedKey kAddedKeys[]{
    {"style-johnson", "johnson_style_weight", "100000"},  // The default now depends on johnson_steps.
};

/// Every run of the method that was once called auto recorded one of these keys. Today's auto must have neither.
constexpr const char* kSelfTrainingKeys[]{"lessons", "domain_weight"};

bool differs_from_constant_default(const RecipeKey& key, const RecipeValue& value) {
  if (const auto* number = std::get_if<double>(&key.default_value)) return value != RecipeValue(*number);
  if (const auto* text = std::get_if<std::string>(&key.default_value)) return value != RecipeValue(*text);
  return false;
}

}  // namespace

std::string migrate_settings(std::string settings) {
  const auto has_line_prefix = [&](const std::string& prefix) { return ("\n" + settings).contains("\n" + prefix); };
  for (const auto& [method, key, previous_value] : kAddedKeys) {
    if (has_line_prefix(fmt::format("method = \"{}\"\n", method)) && !has_line_prefix(fmt::format("{} = ", key)))
      settings += fmt::format("{} = {}\n", key, previous_value);
  }
  const std::string old_method = "method = \"auto\"\n";
  for (const char* key : kSelfTrainingKeys) {
    if (has_line_prefix(old_method) && has_line_prefix(fmt::format("{} = ", key)))
      settings.replace(("\n" + settings).find("\n" + old_method), old_method.size(), "method = \"self-training\"\n");
  }
  return settings;
}

fs::path find_cell_directory(const fs::path& directory) {
  constexpr std::string_view kPrefix = "self-training-";
  const std::string name = directory.filename();
  if (!name.starts_with(kPrefix)) return directory;
  const fs::path old_directory = directory.parent_path() / ("auto-" + name.substr(kPrefix.size()));
  return path_exists(old_directory) ? old_directory : directory;
}

Recipe infer_requested_recipe(const Recipe& resolved, const Recipe& current, const RecipeSchema& schema) {
  Recipe requested;
  for (const auto& [name, value] : resolved.values()) {
    const RecipeKey* key = schema.find_key(name);
    if (current.has(name) || (key != nullptr && differs_from_constant_default(*key, value))) requested.set(name, value);
  }
  return requested;
}

}  // namespace impasto
