// The default classifier: a tagging head on the embeddings of a frozen transformer.
#pragma once

#include "pipelines/common/class_list.h"
#include "pipelines/inference/embedders.h"
#include "pipelines/tagging/tagging_head.h"

namespace impasto {

/// Returns a classifier's model file that contains `head` and refers to the weights of `embedder`, which was loaded by
/// the name `backbone`. TrainedClassifier runs it.
ModelFile make_tagging_model_file(const TaggingHead& head, const ClassList& classes, const std::string& backbone,
                                  const ImageEmbedder& embedder);

struct TaggingModel {
  /// Opens the transformer that `file` refers to, or `backbone` if that is not empty. Throws if its weights are not the
  /// ones that the head was fitted to. Collective.
  static TaggingModel read(const ModelFile& file, const Runtime& runtime, Observer& observer,
                           const std::string& backbone);

  TaggingHead head;
  ImageEmbedder embedder;
};

}  // namespace impasto
