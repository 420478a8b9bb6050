// write-tiny-transformers DIR writes DIR/siglip and DIR/dinov2. In DIR, they replace the hub's models of those names.
#include <cstdio>

#include "tests/support/transformers.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 2) {
    std::fputs("usage: write-tiny-transformers DIR\n", stderr);
    return 2;
  }
  for (const char* architecture : {"siglip", "dinov2"})
    impasto::test::write_tiny_transformer(impasto::fs::path(argv[1]) / architecture, architecture);
}
