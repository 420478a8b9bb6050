#pragma once

#include <set>

#include "pipelines/methods/registry.h"

namespace impasto {

/// Options shared by all experiments. A cell is one table entry for one seed.
struct Experiment {
  fs::path data;
  fs::path output;  ///< One run directory per cell. Finished runs are kept; interrupted runs resume.
  std::string preset = "cpu";
  Recipe overrides;   ///< Applied on top of the preset.
  fs::path stylizer;  ///< Defaults to the built-in stylizer.
  std::vector<std::string> methods;
  int seed_count = 1;  ///< Consecutive seeds, starting at the seed in `overrides`.

  /// Throws UsageError if `preset` or `seed_count` is invalid, or if `overrides` has a table that is not in
  /// `known_methods`.
  void validate_options(const std::vector<std::string>& known_methods) const;
  /// Returns recipes/`paper`-`preset`.toml with `overrides` applied. In each, the table [`method`] takes precedence
  /// over the top-level keys. The recipe has the method's schema.
  Recipe make_recipe(const std::string& paper, const MethodDefinition& method, int seed = 0) const;
  /// Throws UsageError if the method's recipe has an unknown key or an invalid value.
  void validate_recipe(const std::string& paper, const MethodDefinition& method) const;
  std::vector<int> get_seeds() const;
};

/// Throws a UsageError with the upgrade step if `name` is a row's former name.
void reject_renamed_method(const std::string& name);

/// Downloads the weights of `networks` on the root rank. Call it before the cells are sharded across ranks.
void download_for_all_ranks(const std::set<std::string>& networks, Observer& observer);

/// Returns the first of `names` that exists under `data`. Throws if none does.
fs::path find_existing_path(const fs::path& data, const std::vector<std::string>& names);

/// Returns a dataset with only the file path and name of each sample.
Dataset strip_labels(const Dataset& data);

/// Samples at most `count` samples, preserving their order. For a fixed `seed`, smaller subsets are nested in larger
/// ones.
Dataset sample_subset(const Dataset& dataset, size_t count, uint32_t seed);

}  // namespace impasto
