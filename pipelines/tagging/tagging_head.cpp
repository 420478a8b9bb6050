#include "pipelines/tagging/tagging_head.h"

#include <algorithm>

#include "autograd/ops.h"

namespace impasto {
namespace {

constexpr const char* kMultiLabelKey = "multi_label";

HeadParameters<Shape> get_shapes(int class_count, int term_count, int width) {
  const Shape weight{class_count, width}, bias{class_count}, terms{class_count, term_count};
  return {.term_weight = {term_count, width},
          .class_terms = terms,
          .rival_terms = terms,
          .class_weight = weight,
          .class_bias = bias,
          .cluster_weight = weight,
          .cluster_bias = bias,
          .support = bias,
          .temperature = {1},
          .presence_weight = weight,
          .presence_bias = bias,
          .proximity_weight = weight,
          .proximity_bias = bias};
}

}  // namespace

TaggingHead::TaggingHead(Parameters parameters, bool is_multi_label)
    : parameters_(std::move(parameters)), is_multi_label_(is_multi_label) {
  const HeadParameters<Shape> shapes = get_shapes(class_count(), parameters_.term_weight.size(0), width());
  const auto validate = [](const char* key, const Tensor& tensor, const Shape& shape) {
    require_dtype("TaggingHead", key, tensor, DType::f32);
    require(tensor.shape() == shape, "TaggingHead: {} has shape {}, expected {}", key, tensor.shape(), shape);
  };
  visit_head_parameters(validate, parameters_, shapes);
}

TaggingHead::Parameters TaggingHead::make_parameters(int class_count, int term_count, int width) {
  const HeadParameters<Shape> shapes = get_shapes(class_count, term_count, width);
  Parameters parameters;
  const auto allocate = [](const char*, Tensor& tensor, const Shape& shape) {
    tensor = Tensor::zeros(shape, DType::f32, Device::cpu);
  };
  visit_head_parameters(allocate, parameters, shapes);
  parameters.temperature = Tensor::from_vector<float>({1}, {1});
  return parameters;
}

bool TaggingHead::is_stored_in(const ModelFile& file) { return file.tensors().contains("tagging.term_weight"); }

TaggingHead TaggingHead::read(const ModelFile& file) {
  Parameters parameters;
  const auto load = [&](const char* key, Tensor& tensor) {
    require(file.tensors().contains(key), "{} is corrupt: it has no tensor {}", file.origin(), key);
    tensor = file.tensors().at(key);
  };
  visit_head_parameters(load, parameters);
  const bool is_multi_label = file.get_integer(kMultiLabelKey, 0, 1) == 1;
  std::optional<TaggingHead> head;
  with_error_context(file.origin(), [&] { head.emplace(std::move(parameters), is_multi_label); });
  return *head;
}

TensorMap TaggingHead::state_dict() const {
  TensorMap tensors;
  visit_head_parameters([&](const char* key, const Tensor& tensor) { tensors[key] = tensor; }, parameters_);
  return tensors;
}

void TaggingHead::write(ModelFile& file) const { file.set_integer(kMultiLabelKey, is_multi_label_ ? 1 : 0); }

TaggingHead::Output TaggingHead::operator()(const Tensor& embeddings) const {
  const int row_count = embeddings.size(0);
  require(embeddings.shape() == Shape{row_count, width()},
          "TaggingHead: embeddings has shape {}, expected {{batch_size, {}}}", embeddings.shape(), width());
  HeadParameters<Variable> variables;
  visit_head_parameters([](const char*, Variable& variable, const Tensor& tensor) { variable = tensor; }, variables,
                        parameters_);
  const auto allocate = [&] { return Tensor::empty({row_count, class_count()}, DType::f32, Device::cpu); };
  Output output{allocate(), allocate(), allocate()};
  constexpr int kBlockSize = 1024;  // Bounds the memory of the intermediate values.
  for (int first = 0; first < row_count; first += kBlockSize) {
    const int count = std::min(kBlockSize, row_count - first);
    const HeadScores scores =
        compute_head_scores(variables, is_multi_label_, Variable(embeddings.slice(first, count).to(Device::cpu)));
    output.logits.slice(first, count).copy_from(scores.logits.value());
    output.confidences.slice(first, count).copy_from(scores.confidences.value());
    output.presence_logits.slice(first, count).copy_from(scores.presence_logits.value());
  }
  return output;
}

float compute_tag_uncertainty(std::span<const float> confidences) {
  float certainty = 1;
  for (const float confidence : confidences) certainty *= std::max(confidence, 1 - confidence);
  return 1 - certainty;
}

}  // namespace impasto
