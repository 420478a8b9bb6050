// Dataset classes are matched to model classes by name, never by index.
#pragma once

#include "data/dataset.h"

namespace impasto {

/// Returns the message for `unknown_names`, which are not among a model's `classes`.
std::string format_unknown_classes(const std::vector<std::string>& unknown_names,
                                   const std::vector<std::string>& classes);

/// Returns the samples of `data` with labels that index `classes`. Throws if `data` has a class not in `classes`.
std::vector<Sample> remap_class_labels(const Dataset& data, const std::vector<std::string>& classes);

/// Returns `data` with box labels that index `classes`. Boxes of other classes are dropped, with a warning.
Dataset remap_box_labels(const Dataset& data, const std::vector<std::string>& classes, Observer& observer);

}  // namespace impasto
