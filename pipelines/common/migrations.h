// Upgrades the state that earlier releases stored, so that their stopped runs resume as they would have.
//
// Changing a default needs no entry here if config.toml records the key, since a resumed run takes its defaults from
// that file. A run without an InputManifest gets one once the checksums in its config.toml have matched.
#pragma once

#include "pipelines/common/recipe.h"

namespace impasto {

/// Returns the text of a stored config.toml with a line for each key that its release did not record, holding the value
/// that the release used, and with its method's present name. Other text is returned unchanged.
std::string migrate_settings(std::string settings);

/// Returns the run directory of a `reproduce` cell: `directory`, or the one that holds it under its method's old name.
fs::path find_cell_directory(const fs::path& directory);

/// Reconstructs the recipe of a `reproduce` cell whose release stored only the `resolved` configuration: the keys that
/// `current` sets, and those that differ from a constant default in `schema`.
Recipe infer_requested_recipe(const Recipe& resolved, const Recipe& current, const RecipeSchema& schema);

}  // namespace impasto
