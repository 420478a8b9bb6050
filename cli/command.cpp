#include "cli/command.h"

#include <algorithm>
#include <fstream>
#include <iterator>

#include "pipelines/common/class_list.h"

namespace impasto::cli {
namespace {

std::string to_flag_name(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

Recipe read_recipe(const fs::path& path) {
  // Recipe::read() needs the file's size, which a pipe such as `--config <(...)` does not have.
  std::error_code ignored;
  if (!fs::is_fifo(path, ignored)) return Recipe::read(path);
  std::ifstream pipe(path);
  require(pipe.is_open(), "--config: cannot open the pipe {}", path.string());
  return Recipe::parse(std::string(std::istreambuf_iterator<char>(pipe), {}), path);
}

}  // namespace

DataFlags::DataFlags(const Parser& parser) {
  parser.add_option("--images", "DIR", &images_, "Directory of the images that an annotation file lists");
  parser.add_option("--split", "NAME", &split_, "The list file or subdirectory of the dataset to use, such as test");
  parser.add_option("--classes", "A,B", &classes_, "Keep only these classes");
}

Dataset DataFlags::open(const fs::path& path, const Context& context, const fs::path& excluded) const {
  return open_dataset(path, {images_, split_, get_class_names(read_class_list(classes_)), excluded}, context.observer);
}

RecipeFlags::RecipeFlags(const Parser& parser) : parser_(parser) {
  parser.add_option("--config", "TOML", &file_,
                    "Recipe file; flags override it. A run's config.toml lists every setting");
}

void RecipeFlags::add_text_flag(const std::string& key, const std::string& value_name, const std::string& help) {
  parser_.add_option(to_flag_name(key), value_name, &texts_[key], help);
}

void RecipeFlags::add_integer_flag(const std::string& key, const std::string& value_name, const std::string& help) {
  parser_.add_option(to_flag_name(key), value_name, &integers_[key], help);
}

Recipe RecipeFlags::read(const Context& context) const {
  Recipe recipe = file_.empty() ? Recipe() : read_recipe(file_);
  for (const auto& [key, value] : texts_) {
    if (value) recipe.set(key, *value);
  }
  for (const auto& [key, value] : integers_) {
    if (value) recipe.set(key, static_cast<double>(*value));
  }
  if (context.seed) recipe.set("seed", static_cast<double>(*context.seed));
  return recipe;
}

std::string format_help_row(const std::string& name, const std::string& description) {
  return fmt::format("  {:27} {}\n", name, description);
}

std::string format_recipe_help(const std::string& owner, const std::string& description, const RecipeSchema& schema) {
  return fmt::format("\n{}: {}\nRecipe keys, for --config:\n{}", owner, description, schema.format_help());
}

}  // namespace impasto::cli
