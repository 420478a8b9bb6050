#pragma once

#include "nn/serialization/model_file.h"

namespace impasto {

/// The name that stands for the built-in detector wherever a detector's path is expected.
inline constexpr const char* kBuiltInDetectorName = "built-in";

/// Returns assets/detector.safetensors, which is embedded: heads for COCO's 80 classes, on facebook/dinov2-small.
ModelFile read_built_in_detector();

}  // namespace impasto
