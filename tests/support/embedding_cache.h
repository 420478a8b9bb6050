#pragma once

#include <filesystem>

#include "tests/support/environment.h"

namespace impasto::test {

/// Enables the embedding cache, which tests otherwise run without, in `directory`.
struct ScopedEmbeddingCache : ScopedEnvironment {
  explicit ScopedEmbeddingCache(const std::filesystem::path& directory) {
    set("IMPASTO_EMBEDDING_CACHE", directory);
    set("IMPASTO_EMBEDDING_CACHE_GB", "1");
  }
};

}  // namespace impasto::test
