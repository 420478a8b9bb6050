#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/error.h"
#include "tensor/dtype.h"
#include "tensor/runtime/stream.h"

namespace impasto {

/// A handle to a contiguous array on a device. Copies share the storage, and const applies only to the handle.
class Tensor {
 public:
  /// An undefined tensor, such as an omitted optional argument.
  Tensor() = default;

  static Tensor empty(const Shape& shape, DType dtype, Device device);
  static Tensor zeros(const Shape& shape, DType dtype, Device device);
  /// Wraps memory that another library allocated, without copying it. `memory` must be aligned to 16 bytes.
  static Tensor from_memory(std::shared_ptr<void> memory, const Shape& shape, DType dtype, Device device);
  /// Allocates at least `byte_count` bytes, for use as a library's workspace.
  static Tensor allocate_workspace(size_t byte_count, Device device);
  template <class T>
  static Tensor from_vector(const Shape& shape, const std::vector<T>& values, Device device = Device::cpu) {
    require(std::ssize(values) == shape.element_count(), "from_vector: {} values do not match shape {}", values.size(),
            shape);
    Tensor tensor = empty(shape, get_dtype<T>(), device);
    tensor.upload(values.data());
    return tensor;
  }
  /// Returns an uninitialized tensor with this tensor's dtype and device.
  Tensor new_empty(const Shape& shape) const { return empty(shape, dtype_, device_); }
  Tensor empty_like() const { return new_empty(shape_); }

  explicit operator bool() const { return memory_ != nullptr; }
  const Shape& shape() const { return shape_; }
  int size(int axis) const { return shape_[axis]; }
  int64_t element_count() const { return shape_.element_count(); }
  size_t byte_count() const { return element_count() * get_element_size(dtype_); }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  Stream& stream() const { return get_stream(device_); }

  /// Returns the device pointer, or null for an undefined tensor.
  void* data_ptr() const { return memory_.get(); }
  template <class T>
  T* data() const {
    if (*this) require_dtype(get_dtype<T>());
    return static_cast<T*>(data_ptr());
  }

  // Views, which share the storage.
  Tensor reshape(const Shape& shape) const;
  /// Returns rows [first, first + count) along axis 0.
  Tensor slice(int first, int count) const;
  /// Returns a view with `shape` that starts at element `offset`.
  Tensor view(int64_t offset, const Shape& shape) const;

  /// Returns this tensor if it is already on `device`, otherwise a copy.
  Tensor to(Device device) const;
  Tensor clone() const;
  /// Copies the elements of `source`, which must have the same dtype and element count but may be on any device.
  void copy_from(const Tensor& source) const;
  void fill_bytes(uint8_t value) const;

  /// Copies the elements from host memory. Throws while recording, because a replay would not repeat the copy.
  void upload(const void* source) const;
  /// Synchronizes with the device and copies the elements to host memory. Increments Counters::host_read_count.
  void download(void* destination) const;
  template <class T>
  std::vector<T> to_vector() const {
    require_dtype(get_dtype<T>());
    std::vector<T> values(element_count());
    download(values.data());
    return values;
  }
  /// Copies a float32 or bfloat16 tensor to the host as floats.
  std::vector<float> to_floats() const;

 private:
  void require_dtype(DType dtype) const;

  std::shared_ptr<void> memory_;
  Shape shape_;
  DType dtype_ = DType::f32;
  Device device_ = Device::cpu;
};

/// Returns a description such as "bf16[2, 3] on cpu".
std::string to_string(const Tensor& tensor);

/// Throws an error that names `op` unless `a` and `b` have the same shape, dtype and device.
void require_same_shape_dtype_device(const char* op, const Tensor& a, const Tensor& b);

/// Throws an error that names `op` and its parameter `name` unless `tensor` is defined and has `dtype`.
void require_dtype(const char* op, const char* name, const Tensor& tensor, DType dtype);

/// Throws an error that names `op` unless `x` is a float32 or bfloat16 {batch, height, width, channels} tensor.
void require_nhwc(const char* op, const Tensor& x);

/// Concatenates `tensors` along axis 0.
Tensor concat(const std::vector<Tensor>& tensors);

}  // namespace impasto
