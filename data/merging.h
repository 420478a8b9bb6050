// Combines labeled datasets. Classes are matched by name, ignoring case, and keep their first spelling.
#pragma once

#include "data/dataset.h"

namespace impasto {

/// Concatenates `datasets`, which must all have boxes or all have class labels or tags. A correction replaces every
/// earlier correction of the same file, and every other sample of it. One dataset is returned unchanged.
Dataset merge_datasets(std::vector<Dataset> datasets);

/// Opens and merges the datasets at `paths`, and then selects options.classes. options.split does not apply to
/// corrections.
Dataset open_datasets(const std::vector<fs::path>& paths, const DataOptions& options, Observer& observer);

/// Replaces the dataset's classes with `classes`, which may include some that it lacks, and removes the annotations of
/// other classes. An image that is left with no class is removed, unless it is a correction.
void set_classes(Dataset& dataset, const std::vector<std::string>& classes);

/// Like set_classes(), but throws UsageError unless the dataset has each class. `description` names the dataset.
void select_classes(Dataset& dataset, std::vector<std::string> classes, std::string_view description);

/// Like require_trainable(), but accepts Labels::tags.
void require_used_annotations(const Dataset& dataset, std::string_view description);

}  // namespace impasto
