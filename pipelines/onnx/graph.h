// Builds an ONNX model. The ONNX headers are slow to compile, so only graph.cpp includes them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/files.h"
#include "tensor/tensor.h"

namespace onnx {
class ModelProto;
}

namespace impasto {

/// Values are identified by name, which each add_ function returns. Graph inputs are float32.
class OnnxGraph {
 public:
  using Integers = std::vector<int64_t>;
  using Attributes = std::map<std::string, std::variant<int, float, std::string, Integers>>;
  /// A static size, or the name of a dynamic dimension.
  using Dimension = std::variant<int, std::string>;

  enum class ElementType { float32, int64 };

  explicit OnnxGraph(const std::string& name);
  OnnxGraph(const OnnxGraph&) = delete;
  OnnxGraph& operator=(const OnnxGraph&) = delete;
  ~OnnxGraph();

  std::string add_input(const std::string& name, const std::vector<Dimension>& shape);
  void add_output(const std::string& name, const std::string& value, const std::vector<Dimension>& shape,
                  ElementType type = ElementType::float32);

  /// Adds an initializer. `tensor` must be float32 and on the host.
  std::string add_constant(const Tensor& tensor, const std::string& name = "constant");
  std::string add_scalar(float value) { return add_constant(Tensor::from_vector<float>({}, {value})); }
  std::string add_integers(const Integers& values);
  std::string add_node(const std::string& op, const std::vector<std::string>& inputs,
                       const Attributes& attributes = {});
  std::vector<std::string> add_multi_output_node(const std::string& op, const std::vector<std::string>& inputs,
                                                 int output_count);
  /// Slices [first, first + count) from the last axis.
  std::string add_channel_slice(const std::string& value, int first, int count);

  void add_metadata(const std::string& key, const std::string& value);
  void write(const fs::path& path) const;

 private:
  std::string make_unique_name(const std::string& name);

  std::unique_ptr<onnx::ModelProto> model_;
  std::map<std::string, int> name_counts_;
};

}  // namespace impasto
