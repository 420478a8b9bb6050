#define CATCH_CONFIG_RUNNER
#include "tests/support/catch.h"

int main(int argc, char** argv) {                // NOLINT(bugprone-exception-escape)
  setenv("IMPASTO_EMBEDDING_CACHE_GB", "0", 1);  // Tests that need the cache enable it in a scratch directory.
  setenv("IMPASTO_TOKEN_CACHE_GB", "0", 1);
  return Catch::Session().run(argc, argv);
}
