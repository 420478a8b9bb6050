#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/files.h"
#include "base/observer.h"
#include "data/image/image.h"
#include "pipelines/common/runtime.h"

namespace impasto {

struct TextQuery {
  std::string text;
};

struct SearchJob {
  fs::path index;
  std::variant<TextQuery, fs::path, Image> query;  ///< A path names an image file.
  int result_count = 20;
  fs::path report;       ///< If not empty, the results are also written to this HTML page.
  std::string backbone;  ///< If not empty, where to find the index's transformer.
};

struct SearchResult {
  std::string file;  ///< An absolute path, or the URL of a IIIF image.
  float score;       ///< The cosine similarity of the image's embedding and the query's.
};

struct SearchSummary {
  std::vector<SearchResult> results;  ///< Best first.
  fs::path report;
};

/// Compares the query with every image of an index that index_images() wrote.
SearchSummary search_index(const SearchJob& job, const Runtime& runtime, Observer& observer);

}  // namespace impasto
