#pragma once

#include <functional>

#include "base/observer.h"
#include "pipelines/search/unit_vectors.h"

namespace impasto {

/// Called on several threads.
using PairFilter = std::function<bool(size_t first_row, size_t second_row, float cosine)>;

/// Returns the groups of two or more rows that are connected by pairs that have a cosine of at least `min_cosine` and
/// satisfy `filter`. Each group is sorted, and the groups are ordered by their first rows. Candidate pairs come from
/// locality-sensitive hashing (Charikar, 2002), so the time is O(n log n). A pair may be missed, but every reported one
/// is verified.
std::vector<std::vector<size_t>> find_near_duplicates(const UnitVectorMatrix& matrix, float min_cosine,
                                                      const PairFilter& filter, Observer& observer);

}  // namespace impasto
