#pragma once

#include "nn/serialization/safetensors.h"

namespace impasto {

/// Like read_weights(), but the float32 tensors of a safetensors file are read-only views of the mapped file. A view
/// occupies memory only from its first access to its destruction. They are meant to be moved into Module::load() at
/// once, which copies them: they are aligned only to 4 bytes, and would change with the file.
TensorMap map_weights(const fs::path& path, const KeyFilter& filter = {});

}  // namespace impasto
