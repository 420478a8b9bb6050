#pragma once

#include "base/files.h"

namespace impasto {

/// Exports a classifier, a detector, or any model that Stylizer loads, to ONNX. An empty `model` selects the built-in
/// stylizer. Throws if `output` exists, unless `overwrite` is set. If not empty, `backbone` replaces the stored
/// location of the model's frozen transformer.
void export_onnx(const fs::path& model, const fs::path& output, bool overwrite = false,
                 const std::string& backbone = "");

}  // namespace impasto
