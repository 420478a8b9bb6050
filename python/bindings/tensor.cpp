// Converts between DLPack and Tensor without copying. Python sees a Variable as impasto.ops.Tensor.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <climits>

#include "autograd/variable.h"
#include "python/bindings/bindings.h"
#include "python/bindings/call.h"
#include "python/bindings/gpu_scope.h"

namespace impasto::python {

namespace {

using namespace nb::literals;

/// nanobind asks NumPy, PyTorch or CuPy for a contiguous copy of an array that has other strides.
using ContiguousArray = nb::ndarray<nb::ro, nb::c_contig>;

struct DTypeInfo {
  DType dtype;
  nb::dlpack::dtype dlpack_dtype;
  const char* name;
};

constexpr DTypeInfo kDTypes[]{{DType::f32, nb::dtype<float>(), "float32"},
                              {DType::bf16, {static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1}, "bfloat16"},
                              {DType::i32, nb::dtype<int32_t>(), "int32"}};

const DTypeInfo& get_dtype_info(const Variable& x) { return *std::ranges::find(kDTypes, x.dtype(), &DTypeInfo::dtype); }

/// Returns DLPack's device type and index.
std::pair<int, int> get_dlpack_device(const Variable& x) {
  if constexpr (kHasCuda) {
    if (x.device() == Device::cuda) return {nb::device::cuda::value, get_gpu_index()};
  }
  return {nb::device::cpu::value, 0};
}

Device import_device(const ContiguousArray& array) {
  const int type = array.device_type();
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return Device::cpu;
  require<UsageError>(type == nb::device::cuda::value, "expected a CPU or CUDA tensor, got DLPack device type {}",
                      type);
  select_gpu(array.device_id());
  return Device::cuda;
}

Shape import_shape(const ContiguousArray& array) {
  require<UsageError>(array.ndim() >= 1 && array.ndim() <= Shape::kMaxRank, "expected a rank from 1 to {}, got {}",
                      Shape::kMaxRank, array.ndim());
  Shape shape;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    require<UsageError>(array.shape(axis) >= 1 && array.shape(axis) <= INT_MAX,
                        "expected sizes from 1 to {}, got {} on axis {}", INT_MAX, array.shape(axis), axis);
    shape.push_back(static_cast<int>(array.shape(axis)));
  }
  return shape;
}

Variable import_tensor(const ContiguousArray& array) {
  const auto* info = std::ranges::find(kDTypes, array.dtype(), &DTypeInfo::dlpack_dtype);
  require<UsageError>(info != std::end(kDTypes), "expected the dtype float32, bfloat16 or int32");
  // The kernels never write to their inputs.
  std::shared_ptr<void> memory(std::make_shared<ContiguousArray>(array), const_cast<void*>(array.data()));
  return Tensor::from_memory(std::move(memory), import_shape(array), info->dtype, import_device(array));
}

/// Implements __dlpack__. In `stream`, None is the legacy default stream, and -1 asks for no ordering.
nb::object export_tensor(nb::pointer_and_handle<Variable> self, std::optional<int64_t> stream,
                         const nb::kwargs& options) {
  const Variable& x = *self.p;
  if constexpr (kHasCuda) {
    if (x.device() == Device::cuda && stream != -1) Call().run(1, [&] { enter_gpu_scope(stream.value_or(0)); });
  }
  const std::vector<size_t> shape(x.shape().begin(), x.shape().end());
  const auto [device_type, device_index] = get_dlpack_device(x);
  nb::ndarray<nb::array_api> array(x.value().data_ptr(), shape.size(), shape.data(), self.h, nullptr,
                                   get_dtype_info(x).dlpack_dtype, device_type, device_index);
  return array.cast().attr("__dlpack__")(**options);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::class_<Variable>(module, "Tensor",
                       "The result of an op. torch.from_dlpack() and numpy.from_dlpack() take it without copying.")
      .def_prop_ro(
          "shape",
          [](const Variable& x) {
            nb::list sizes;
            for (const int size : x.shape()) sizes.append(size);
            return nb::tuple(sizes);
          },
          nb::sig("def shape(self) -> tuple[int, ...]"))
      .def_prop_ro("dtype", [](const Variable& x) { return get_dtype_info(x).name; })
      .def("__repr__", [](const Variable& x) { return fmt::format("<Tensor {}>", to_string(x.value())); })
      .def("__dlpack__", export_tensor, "stream"_a = nb::none(), "options"_a,
           nb::sig("def __dlpack__(self, stream: typing.Any = None, **options: typing.Any) -> typing.Any"))
      .def("__dlpack_device__", get_dlpack_device);
  module.def("get_gpu_index", [] {
    if constexpr (kHasCuda) return get_gpu_index();
    return 0;
  });
  module.def("import_tensor", import_tensor, nb::sig("def import_tensor(array: object, /) -> Tensor"));
}

}  // namespace impasto::python
