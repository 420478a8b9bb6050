#include "pipelines/onnx/graph.h"

#include <onnx/onnx_pb.h>

namespace impasto {
namespace {

// The versions of ONNX 1.12, regardless of the release that this is built against.
constexpr int kIrVersion = 8, kOpsetVersion = 17;

void set_attribute(onnx::AttributeProto& attribute, int value) {
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(value);
}

void set_attribute(onnx::AttributeProto& attribute, float value) {
  attribute.set_type(onnx::AttributeProto::FLOAT);
  attribute.set_f(value);
}

void set_attribute(onnx::AttributeProto& attribute, const std::string& value) {
  attribute.set_type(onnx::AttributeProto::STRING);
  attribute.set_s(value);
}

void set_attribute(onnx::AttributeProto& attribute, const OnnxGraph::Integers& values) {
  attribute.set_type(onnx::AttributeProto::INTS);
  for (const int64_t value : values) attribute.add_ints(value);
}

void set_value_info(onnx::ValueInfoProto& value, const std::string& name,
                    const std::vector<OnnxGraph::Dimension>& shape, OnnxGraph::ElementType element_type) {
  value.set_name(name);
  auto& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(element_type == OnnxGraph::ElementType::int64 ? onnx::TensorProto::INT64
                                                                   : onnx::TensorProto::FLOAT);
  for (const OnnxGraph::Dimension& size : shape) {
    auto& axis = *type.mutable_shape()->add_dim();
    const int* static_size = std::get_if<int>(&size);
    static_size != nullptr ? axis.set_dim_value(*static_size) : axis.set_dim_param(std::get<std::string>(size));
  }
}

}  // namespace

OnnxGraph::OnnxGraph(const std::string& name) : model_(std::make_unique<onnx::ModelProto>()) {
  model_->set_ir_version(kIrVersion);
  model_->add_opset_import()->set_version(kOpsetVersion);
  model_->set_producer_name("Impasto");
  model_->mutable_graph()->set_name(name);
}

OnnxGraph::~OnnxGraph() = default;

std::string OnnxGraph::add_input(const std::string& name, const std::vector<Dimension>& shape) {
  set_value_info(*model_->mutable_graph()->add_input(), name, shape, ElementType::float32);
  return name;
}

void OnnxGraph::add_output(const std::string& name, const std::string& value, const std::vector<Dimension>& shape,
                           ElementType type) {
  add_node("Identity", {value});
  model_->mutable_graph()->mutable_node()->rbegin()->set_output(0, name);
  set_value_info(*model_->mutable_graph()->add_output(), name, shape, type);
}

std::string OnnxGraph::add_constant(const Tensor& tensor, const std::string& name) {
  onnx::TensorProto& initializer = *model_->mutable_graph()->add_initializer();
  initializer.set_name(make_unique_name(name));
  initializer.set_data_type(onnx::TensorProto::FLOAT);
  for (const int size : tensor.shape()) initializer.add_dims(size);
  initializer.set_raw_data(tensor.data<float>(), tensor.byte_count());
  return initializer.name();
}

std::string OnnxGraph::add_integers(const Integers& values) {
  onnx::TensorProto& initializer = *model_->mutable_graph()->add_initializer();
  initializer.set_name(make_unique_name("integers"));
  initializer.set_data_type(onnx::TensorProto::INT64);
  initializer.add_dims(std::ssize(values));
  for (const int64_t value : values) initializer.add_int64_data(value);
  return initializer.name();
}

std::string OnnxGraph::add_node(const std::string& op, const std::vector<std::string>& inputs,
                                const Attributes& attributes) {
  onnx::NodeProto& node = *model_->mutable_graph()->add_node();
  node.set_op_type(op);
  node.set_name(make_unique_name(op));
  node.add_output(node.name());
  for (const std::string& input : inputs) node.add_input(input);
  for (const auto& [key, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(key);
    std::visit([&](const auto& alternative) { set_attribute(attribute, alternative); }, value);
  }
  return node.name();
}

std::vector<std::string> OnnxGraph::add_multi_output_node(const std::string& op, const std::vector<std::string>& inputs,
                                                          int output_count) {
  std::vector outputs{add_node(op, inputs)};
  while (std::ssize(outputs) < output_count) {
    outputs.push_back(fmt::format("{}.{}", outputs.front(), outputs.size()));
    model_->mutable_graph()->mutable_node()->rbegin()->add_output(outputs.back());
  }
  return outputs;
}

std::string OnnxGraph::add_channel_slice(const std::string& value, int first, int count) {
  return add_node("Slice", {value, add_integers({first}), add_integers({first + count}), add_integers({-1})});
}

void OnnxGraph::add_metadata(const std::string& key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *model_->add_metadata_props();
  entry.set_key(key);
  entry.set_value(value);
}

void OnnxGraph::write(const fs::path& path) const {
  require(model_->ByteSizeLong() <= INT32_MAX, "cannot write {}: the model exceeds ONNX's limit of 2 GB",
          path.string());
  write_file(path, model_->SerializeAsString());
}

std::string OnnxGraph::make_unique_name(const std::string& name) {
  const int count = ++name_counts_[name];
  return count == 1 ? name : fmt::format("{}_{}", name, count);
}

}  // namespace impasto
