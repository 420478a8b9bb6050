#include "pipelines/inference/built_in_detector.h"

// The build defines these two macros, in impasto_embed_asset().
asm(".pushsection .rodata\n"
    "# " IMPASTO_DETECTOR_HASH
    "\n"
    "impasto_detector_start: .incbin \"" IMPASTO_DETECTOR_FILE
    "\"\n"
    "impasto_detector_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char impasto_detector_start[], impasto_detector_end[];

namespace impasto {

ModelFile read_built_in_detector() {
  const std::string origin = "the built-in detector";
  return {parse_weights({impasto_detector_start, impasto_detector_end}, origin), origin};
}

}  // namespace impasto
