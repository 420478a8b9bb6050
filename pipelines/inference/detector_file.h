// A detector's model file. docs/detecting.md lists its metadata.
#pragma once

#include "data/dataset.h"
#include "models/detection/detector.h"
#include "nn/serialization/model_file.h"
#include "pipelines/common/backbone_reference.h"
#include "pipelines/common/detector_input.h"

namespace impasto {

/// Takes the class names and category ids from `data`. `backbone` is set if `network` has only a ViT's heads.
ModelFile make_detector_file(const Detector& network, const Dataset& data, const ResizePolicy& resize_policy,
                             const BackboneReference* backbone = nullptr);

/// Returns whether `file` has only a ViT's heads, and a BackboneReference.
bool has_frozen_backbone(const ModelFile& file);
/// The options that only affect training have their defaults.
DetectorOptions read_detector_options(const ModelFile& file);
ResizePolicy read_resize_policy(const ModelFile& file);
std::vector<int64_t> read_category_ids(const ModelFile& file);
std::unique_ptr<Detector> load_detector_network(const ModelFile& file, Device device);

}  // namespace impasto
