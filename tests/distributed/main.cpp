// Every rank runs every case, in the same order.
#define CATCH_CONFIG_RUNNER
#include "distributed/process_group.h"
#include "tests/support/catch.h"

int main(int argc, char** argv) {                // NOLINT(bugprone-exception-escape)
  setenv("IMPASTO_EMBEDDING_CACHE_GB", "0", 1);  // Keeps the tests out of the user's cache.
  setenv("IMPASTO_TOKEN_CACHE_GB", "0", 1);
  impasto::init_process_group();
  // A single process also takes the distributed code path, which covers as much of NCCL as one GPU can.
  const bool is_single_process = !std::exchange(impasto::get_process_group().is_distributed, true);
  const int exit_code = Catch::Session().run(argc, argv);
  if (exit_code == 0 && !is_single_process)
    impasto::destroy_process_group();  // On failure, the launcher terminates the other ranks.
  return exit_code;
}
