#pragma once

#include "pipelines/onnx/graph.h"
#include "pipelines/tagging/tagging_head.h"

namespace impasto {

/// The graph values of a TaggingHead::Output.
struct TaggingHeadValues {
  std::string logits, confidences;
};

/// Adds the nodes of TaggingHead::operator(). `embeddings` names a {batch_size, width} value.
TaggingHeadValues add_tagging_head(OnnxGraph& graph, const TaggingHead& head, const std::string& embeddings);

}  // namespace impasto
