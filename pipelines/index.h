#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/observer.h"
#include "pipelines/common/runtime.h"

namespace impasto {

struct IndexJob {
  std::vector<fs::path> inputs;  ///< Images, directories of images, or IIIF manifests.
  fs::path output;               ///< A new or empty directory, or an index to update.
  std::string backbone;          ///< If empty, the index's own, or "siglip" for a new index.
};

struct IndexSummary {
  fs::path output;
  int64_t image_count = 0;  ///< In the index, after the update.
  int64_t added_count = 0, changed_count = 0, removed_count = 0;
  int64_t duplicate_group_count = 0;
  fs::path duplicates_file;  ///< Lists the groups of near-duplicates.
};

/// Creates or updates an index for search_index(). Reads only new and modified files, so repeating an interrupted job
/// resumes it. Collective. Only the root rank's summary has the counts.
IndexSummary index_images(const IndexJob& job, const Runtime& runtime, Observer& observer);

}  // namespace impasto
