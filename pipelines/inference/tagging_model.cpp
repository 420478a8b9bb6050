#include "pipelines/inference/tagging_model.h"

#include "pipelines/common/backbone_reference.h"

namespace impasto {

ModelFile make_tagging_model_file(const TaggingHead& head, const ClassList& classes, const std::string& backbone,
                                  const ImageEmbedder& embedder) {
  ModelFile file("classifier", head.state_dict());
  head.write(file);
  BackboneReference::create(backbone, embedder.config().architecture, embedder.weights_checksum()).write(file);
  file.set_names("classes", get_class_names(classes)).set_integer("size", embedder.image_processor().size);
  write_class_details(classes, file);
  return file;
}

TaggingModel TaggingModel::read(const ModelFile& file, const Runtime& runtime, Observer& observer,
                                const std::string& backbone) {
  const TaggingHead head = TaggingHead::read(file);
  const size_t class_count = file.get_names("classes").size();
  require(std::cmp_equal(class_count, head.class_count()), "{} is corrupt: it names {} classes, but its head has {}",
          file.origin(), class_count, head.class_count());

  const BackboneReference reference = BackboneReference::read(file);
  const std::string name = reference.resolve(backbone);
  std::optional<ImageEmbedder> embedder;
  with_error_context(
      fmt::format("{} needs the transformer {}, or a copy of it as --backbone DIR", file.origin(), reference.name),
      [&] { embedder.emplace(name, runtime, observer); });
  reference.require_same_weights(name, embedder->weights_checksum());
  return {head, *embedder};
}

}  // namespace impasto
