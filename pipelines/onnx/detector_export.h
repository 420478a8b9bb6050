#pragma once

#include "base/observer.h"
#include "models/preprocessing.h"
#include "nn/serialization/model_file.h"
#include "pipelines/onnx/graph.h"

namespace impasto {

/// Returns the edge length of the square input of a detector's graph.
int get_exported_detector_size(const ModelFile& file);

/// Adds a detector to `graph`, with its NMS: from `images`, one normalized image, and a new input "sizes", to the
/// outputs "boxes", "scores" and "labels". The layers are traced, and the box arithmetic, which has no layers, is
/// restated in ONNX ops. A frozen ViT is included; `backbone` is as for TrainedDetector.
void add_detector_graph(OnnxGraph& graph, const std::string& images, const ModelFile& file, const std::string& backbone,
                        Observer& observer);

}  // namespace impasto
