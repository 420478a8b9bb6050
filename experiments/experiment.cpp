#include "experiments/experiment.h"

#include <algorithm>
#include <numeric>

#include "base/directory_walk.h"
#include "base/random.h"
#include "distributed/host_collectives.h"
#include "pipelines/common/pretrained.h"

namespace impasto {

void Experiment::validate_options(const std::vector<std::string>& known_methods) const {
  require<UsageError>(preset == "paper" || preset == "cpu", "the preset must be paper or cpu, not \"{}\"", preset);
  require<UsageError>(seed_count >= 1 && seed_count <= 1000, "the number of seeds must be from 1 to 1000");
  const int first_seed = Recipe(overrides).get_int("seed");
  require<UsageError>(first_seed <= INT32_MAX - seed_count, "seed must be at most {} for {} seeds, not {}",
                      INT32_MAX - seed_count, seed_count, first_seed);
  for (const auto& [key, value] : overrides.values()) reject_renamed_method(key.substr(0, key.find('.')));
  overrides.validate_table_names(known_methods);
}

Recipe Experiment::make_recipe(const std::string& paper, const MethodDefinition& method, int seed) const {
  static const std::map<std::string, std::string> presets{
#include "recipes.inc"
  };
  const std::string name = paper + "-" + preset;
  Recipe recipe = Recipe::parse(presets.at(name), name).select_table(method.name);
  recipe.override_with(overrides.select_table(method.name));
  recipe.set_schema(method.make_run_schema());
  recipe.set("method", method.name);
  recipe.set("seed", static_cast<double>(seed));
  if (!stylizer.empty() && method.schema.find_key("stylizer") != nullptr) recipe.set("stylizer", stylizer.string());
  return recipe;
}

void Experiment::validate_recipe(const std::string& paper, const MethodDefinition& method) const {
  make_recipe(paper, method).validate({method.make_run_schema()}, "method " + method.name);
}

std::vector<int> Experiment::get_seeds() const {
  std::vector<int> values(seed_count);
  std::ranges::iota(values, Recipe(overrides).get_int("seed"));
  return values;
}

void reject_renamed_method(const std::string& name) {
  require<UsageError>(name != "auto",
                      "the row auto is now called self-training; use that name in --methods and in the tables of "
                      "--config. Its stored cells are kept");
}

void download_for_all_ranks(const std::set<std::string>& networks, Observer& observer) {
  if (!get_process_group().is_distributed) return;
  run_on_root_rank([&] {
    for (const std::string& network : networks) const Pretrained downloaded(network, observer);
  });
}

fs::path find_existing_path(const fs::path& data, const std::vector<std::string>& names) {
  const auto found = std::ranges::find_if(names, [&](const std::string& name) { return path_exists(data / name); });
  require(found != names.end(), "{} does not contain {}", data.string(), names.front());
  return data / *found;
}

Dataset strip_labels(const Dataset& data) {
  Dataset art;
  for (const Sample& sample : data.samples) art.samples.push_back({.file = sample.file, .name = sample.name});
  return art;
}

Dataset sample_subset(const Dataset& dataset, size_t count, uint32_t seed) {
  std::vector<int> indices =
      Random(seed, RngStreamId("training set")).permutation(static_cast<int>(dataset.samples.size()));
  indices.resize(std::min(count, indices.size()));
  std::ranges::sort(indices);
  Dataset subset = dataset;
  subset.samples.clear();
  for (const int index : indices) subset.samples.push_back(dataset.samples[index]);
  return subset;
}

}  // namespace impasto
