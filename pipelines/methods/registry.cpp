#include "pipelines/methods/registry.h"

#include <algorithm>

#include "base/text.h"

namespace impasto {

// Each is defined in its method's file.
MethodDefinition define_auto();
MethodDefinition define_auto_detector();
MethodDefinition define_self_training();
MethodDefinition define_self_training_detector();
MethodDefinition define_style();
MethodDefinition define_style_detector();
MethodDefinition define_style_johnson();
MethodDefinition define_photo_only();
MethodDefinition define_photo_only_detector();
MethodDefinition define_edges();
MethodDefinition define_castrejon();
MethodDefinition define_dann();
MethodDefinition define_drcn();
MethodDefinition define_gfk();
MethodDefinition define_pixelda();
MethodDefinition define_rtn();

const std::vector<MethodDefinition>& get_method_definitions() {
  static const std::vector<MethodDefinition> definitions{
      define_auto(), define_auto_detector(),
      // From ImageNet's weights alone.
      define_self_training(), define_self_training_detector(),
      // The methods of the two papers.
      define_style(), define_style_detector(), define_style_johnson(),
      // Baselines.
      define_photo_only(), define_photo_only_detector(), define_edges(), define_castrejon(), define_dann(),
      define_drcn(), define_gfk(), define_pixelda(), define_rtn()};
  return definitions;
}

std::vector<std::string> get_method_names(Dataset::Labels labels) {
  std::vector<std::string> names;
  for (const MethodDefinition& definition : get_method_definitions()) {
    if (definition.labels == labels) names.push_back(definition.name);
  }
  return names;
}

const MethodDefinition& get_method_definition(const std::string& name, Dataset::Labels labels) {
  for (const MethodDefinition& definition : get_method_definitions()) {
    if (definition.name == name && definition.labels == labels) return definition;
  }
  const std::vector<std::string> names = get_method_names(labels);
  fail<UsageError>("method must be one of {}, not \"{}\"", join_truncated(names, names.size()), name);
}

const std::vector<StylizerDefinition>& get_stylizer_definitions() {
  static const std::vector<StylizerDefinition> definitions{define_adain(), define_johnson()};
  return definitions;
}

const StylizerDefinition& get_stylizer_definition(const std::string& kind) {
  const auto definition = std::ranges::find(get_stylizer_definitions(), kind, &StylizerDefinition::name);
  require<UsageError>(definition != get_stylizer_definitions().end(),
                      "the stylizer kind must be adain or johnson, not \"{}\"", kind);
  return *definition;
}

}  // namespace impasto
