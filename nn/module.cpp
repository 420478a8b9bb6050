#include "nn/module.h"

#include <algorithm>

#include "base/random.h"
#include "kernels/elementwise/elementwise.h"
#include "tensor/profiling/scopes.h"

namespace impasto {
namespace {

/// Transposes each consecutive row_count x column_count matrix of a host tensor. The result has shape `shape`.
Tensor transpose_matrices(const Tensor& tensor, int row_count, int column_count, const Shape& shape) {
  if (row_count == 1 || column_count == 1) return tensor.clone().reshape(shape);
  Tensor result = tensor.new_empty(shape);
  const float* source = tensor.data<float>();
  auto* destination = result.data<float>();
  for (int64_t start = 0; start < tensor.element_count(); start += int64_t{row_count} * column_count) {
    for (int row = 0; row < row_count; ++row) {
      for (int column = 0; column < column_count; ++column)
        destination[start + column * row_count + row] = source[start + row * column_count + column];
    }
  }
  return result;
}

int get_tap_count(const Shape& shape) { return shape.rank() == 4 ? shape[1] * shape[2] : 1; }

std::vector<std::string> get_keys(const Module::ParameterInfo& info) {
  return info.part_names.empty() ? std::vector{info.name} : info.part_names;
}

/// Returns the shape of the tensor under each of get_keys(info).
Shape get_stored_shape(const Module::ParameterInfo& info) {
  if (info.part_names.empty()) return info.pytorch_shape;
  return info.pytorch_shape.with(0, info.pytorch_shape[0] / static_cast<int>(info.part_names.size()));
}

/// `value` is on the host, in our layout. An Optimizer or a recorded step may hold the address of a trainable parameter
/// or of a buffer, so those are overwritten in place.
void assign_value(const Module::ParameterInfo& info, const Tensor& value, Device device) {
  Variable& variable = *info.variable;
  if (variable && variable.device() == device && (!variable.is_constant() || !info.trainable)) {
    variable.value().copy_from(value);
    if (variable.bf16_copy()) kernels::cast_into(variable.bf16_copy(), variable.value());
    return;
  }
  require(!variable.has_external_grad(), "load: expected the device {} of the Optimizer of {}, got {}",
          get_name(variable.device()), info.name, get_name(device));
  variable = Variable(value.to(device)).set_requires_grad(variable.requires_grad());
}

}  // namespace

Tensor to_pytorch_layout(const Module::ParameterInfo& info, const Tensor& tensor) {
  if (tensor.dtype() != DType::f32) return tensor.to(Device::cpu).clone().reshape(info.pytorch_shape);
  return transpose_matrices(tensor.to(Device::cpu), get_tap_count(info.shape), info.shape[-1], info.pytorch_shape);
}

TensorMap to_state_dict(const Module::ParameterInfo& info, const Tensor& tensor, const std::string& prefix) {
  const Tensor converted = to_pytorch_layout(info, tensor);
  const Shape shape = get_stored_shape(info);
  TensorMap parts;
  for (const std::string& key : get_keys(info))
    parts.emplace(prefix + key, converted.view(std::ssize(parts) * shape.element_count(), shape));
  return parts;
}

std::string Module::path() const {
  std::string path;
  for (const Module* submodule = this; submodule->parent_ != nullptr; submodule = submodule->parent_) {
    const auto& siblings = submodule->parent_->submodules_;
    path.insert(0, std::ranges::find(siblings, submodule, [](const auto& named) { return named.second.get(); })->first);
  }
  if (!path.empty()) path.pop_back();  // Removes the trailing dot.
  return path;
}

std::vector<Module::ParameterInfo> Module::parameter_infos() const {
  std::vector<ParameterInfo> infos = own_parameters_;
  for (const auto& [prefix, submodule] : submodules_) {
    for (ParameterInfo& info : submodule->parameter_infos()) {
      for (std::string& part_name : info.part_names) part_name.insert(0, prefix);
      for (const std::string& part_name : submodule->part_names_)
        info.part_names.push_back(part_name + "." + info.name);
      info.name.insert(0, prefix);
      infos.push_back(std::move(info));
    }
  }
  return infos;
}

std::vector<Variable*> Module::parameters(const std::function<bool(const std::string&)>& filter) const {
  std::vector<Variable*> selected;
  for (const ParameterInfo& info : parameter_infos()) {
    if (info.trainable && (!filter || filter(info.name))) selected.push_back(info.variable);
  }
  return selected;
}

std::vector<Module*> Module::modules() {
  std::vector<Module*> all{this};
  for (const auto& [prefix, submodule] : submodules_) all.append_range(submodule->modules());
  return all;
}

void Module::set_requires_grad(bool requires_grad) {
  for (const ParameterInfo& info : parameter_infos()) {
    require(static_cast<bool>(*info.variable),
            "set_requires_grad: parameter {} is uninitialized; call load() or initialize() first", info.name);
    if (info.trainable) info.variable->set_requires_grad(requires_grad);
  }
}

void Module::train(bool mode) {
  is_training_ = mode;
  for (const auto& [prefix, submodule] : submodules_) submodule->train(mode);
}

void Module::initialize(uint32_t seed, Device device) {
  for (const ParameterInfo& info : parameter_infos()) {
    Random random(seed, RngStreamId(info.name));
    std::vector<float> values(info.shape.element_count(), info.init.scale);
    for (float& value : values) {
      if (info.init.kind != Init::constant)
        value *= info.init.kind == Init::normal ? random.normal() : random.uniform(-1, 1);
    }
    assign_value(info, kernels::cast(Tensor::from_vector(info.shape, values), info.dtype), device);
  }
  notify_parameters_changed();
}

void Module::load(TensorMap tensors, Device device, const std::string& prefix) {
  const HostScope scope("load weights");
  std::string errors;
  for (const ParameterInfo& info : parameter_infos()) {
    for (const std::string& key : get_keys(info)) {
      const auto found = tensors.find(prefix + key);
      if (found == tensors.end()) {
        errors += fmt::format("\n  {}{} is missing", prefix, key);
      } else if (found->second.shape() != get_stored_shape(info)) {
        errors += fmt::format("\n  {}{} has shape {}, expected {}", prefix, key, found->second.shape(),
                              get_stored_shape(info));
      } else if (found->second.dtype() != info.dtype) {
        errors += fmt::format("\n  {}{} has dtype {}, expected {}", prefix, key, get_name(found->second.dtype()),
                              get_name(info.dtype));
      }
    }
  }
  require(errors.empty(), "the state dict does not match the model:{}", errors);
  const auto load_parameter = [&](const ParameterInfo& info) {
    std::vector<Tensor> parts;
    for (const std::string& key : get_keys(info))
      parts.push_back(tensors.extract(prefix + key).mapped().to(Device::cpu));
    const Tensor stored = parts.size() == 1 ? parts.front() : concat(parts);
    assign_value(info,
                 info.dtype == DType::f32
                     ? transpose_matrices(stored, info.shape[-1], get_tap_count(info.shape), info.shape)
                     : stored.clone().reshape(info.shape),
                 device);
  };
  // Each module is notified as soon as it is complete, so that it can convert and free its weights before the next
  // loads.
  const std::vector<ParameterInfo> infos = parameter_infos();
  auto next_info = infos.begin();
  const std::function<void(Module&)> load_module = [&](Module& module) {
    for (size_t count = module.own_parameters_.size(); count > 0; --count) load_parameter(*next_info++);
    for (const auto& [name, submodule] : module.submodules_) load_module(*submodule);
    module.on_parameters_changed();
  };
  load_module(*this);
  notify_parameters_changed();
}

std::vector<std::string> Module::get_state_dict_keys() const {
  std::vector<std::string> keys;
  for (const ParameterInfo& info : parameter_infos()) keys.append_range(get_keys(info));
  return keys;
}

TensorMap Module::state_dict(const std::string& prefix) const {
  TensorMap tensors;
  for (const ParameterInfo& info : parameter_infos()) {
    require(static_cast<bool>(*info.variable),
            "state_dict: parameter {} is uninitialized; call load() or initialize() first", info.name);
    tensors.merge(to_state_dict(info, info.variable->value(), prefix));
  }
  return tensors;
}

void Module::notify_parameters_changed() {
  for (Module* module : modules()) module->on_parameters_changed();
  if (parent_ == nullptr) return;
  // A FusedConv2d caches values derived from its sibling batch norm.
  for (const auto& [prefix, sibling] : parent_->submodules_) {
    if (submodules_.empty()) sibling->on_parameters_changed();
  }
}

}  // namespace impasto
