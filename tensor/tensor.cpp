#include "tensor/tensor.h"

#include <algorithm>

#include "tensor/runtime/allocator.h"
#include "tensor/runtime/counters.h"
#include "tensor/runtime/settings.h"

namespace impasto {

Tensor Tensor::from_memory(std::shared_ptr<void> memory, const Shape& shape, DType dtype, Device device) {
  Tensor tensor;
  tensor.memory_ = std::move(memory);
  tensor.shape_ = shape;
  tensor.dtype_ = dtype;
  tensor.device_ = device;
  return tensor;
}

Tensor Tensor::empty(const Shape& shape, DType dtype, Device device) {
  Tensor tensor = from_memory(allocate(device, shape.element_count() * get_element_size(dtype)), shape, dtype, device);
  if (get_settings().poison_memory) tensor.fill_bytes(0xFF);
  return tensor;
}

Tensor Tensor::zeros(const Shape& shape, DType dtype, Device device) {
  Tensor tensor = empty(shape, dtype, device);
  tensor.fill_bytes(0);
  return tensor;
}

Tensor Tensor::allocate_workspace(size_t byte_count, Device device) {
  constexpr int kRowBytes = 64;  // Two axes, because a single dimension must be less than 2^31.
  return empty({static_cast<int>(ceil_div(static_cast<int64_t>(byte_count), kRowBytes)), kRowBytes}, DType::u8, device);
}

Tensor Tensor::reshape(const Shape& shape) const {
  require(shape.element_count() == element_count(), "reshape: cannot reshape {} to {}: the element counts differ",
          shape_, shape);
  return view(0, shape);
}

Tensor Tensor::slice(int first, int count) const {
  require(first >= 0 && count >= 0 && first + count <= size(0), "slice: shape {} has no rows {} to {}", shape_, first,
          first + count - 1);
  return view(first * shape_.with(0, 1).element_count(), shape_.with(0, count));
}

Tensor Tensor::view(int64_t offset, const Shape& shape) const {
  require(offset >= 0 && offset + shape.element_count() <= element_count(),
          "view: shape {} at offset {} is out of range for shape {}", shape, offset, shape_);
  Tensor result = *this;
  result.memory_ = {memory_, static_cast<char*>(data_ptr()) + offset * get_element_size(dtype_)};
  result.shape_ = shape;
  return result;
}

Tensor Tensor::to(Device device) const {
  if (device == device_) return *this;
  Tensor result = empty(shape_, dtype_, device);
  result.copy_from(*this);
  return result;
}

Tensor Tensor::clone() const {
  Tensor copy = empty_like();
  copy.copy_from(*this);
  return copy;
}

void Tensor::copy_from(const Tensor& source) const {
  if (source.dtype_ != dtype_ || source.element_count() != element_count()) {
    fail("copy_from: source {} and destination {} must have the same dtype and element count", to_string(source),
         to_string(*this));
  }
  if (source.device_ == device_) {
    stream().launch({"copy", shape_, 2.0 * byte_count()},
                    [&device_stream = stream(), to = data_ptr(), from = source.data_ptr(), count = byte_count()] {
                      device_stream.copy(to, from, count);
                    });
  } else if (device_ == Device::cpu) {
    source.download(data_ptr());
  } else {
    upload(source.data_ptr());
  }
}

void Tensor::fill_bytes(uint8_t value) const {
  stream().launch({"fill", shape_, 1.0 * byte_count()},
                  [&device_stream = stream(), memory = data_ptr(), value, count = byte_count()] {
                    device_stream.fill(memory, value, count);
                  });
}

void Tensor::upload(const void* source) const {
  require(!Stream::is_recording(),
          "upload: cannot upload a tensor of shape {} while recording: pass it as an input of the step", shape_);
  if (byte_count() > 0) stream().upload(data_ptr(), source, byte_count());
}

void Tensor::download(void* destination) const {
  require(!Stream::is_recording(), "download: cannot copy a tensor of shape {} to the host while recording", shape_);
  ++get_counters().host_read_count;
  if (byte_count() > 0) stream().download(destination, data_ptr(), byte_count());
}

std::vector<float> Tensor::to_floats() const {
  if (dtype_ != DType::bf16) return to_vector<float>();
  std::vector<float> values(element_count());
  std::ranges::transform(to_vector<BFloat16>(), values.begin(), [](BFloat16 value) { return to_float(value); });
  return values;
}

void Tensor::require_dtype(DType dtype) const {
  if (dtype != dtype_) fail("expected a tensor of dtype {}, got {}", get_name(dtype), to_string(*this));
}

std::string to_string(const Tensor& tensor) {
  if (!tensor) return "undefined tensor";
  return fmt::format("{}{} on {}", get_name(tensor.dtype()), tensor.shape(), get_name(tensor.device()));
}

void require_same_shape_dtype_device(const char* op, const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape() || a.dtype() != b.dtype() || a.device() != b.device()) {
    fail("{}: {} and {} must have the same shape, dtype and device", op, to_string(a), to_string(b));
  }
}

void require_dtype(const char* op, const char* name, const Tensor& tensor, DType dtype) {
  if (!tensor || tensor.dtype() != dtype) {
    fail("{}: expected {} of dtype {}, got {}", op, name, get_name(dtype), to_string(tensor));
  }
}

void require_nhwc(const char* op, const Tensor& x) {
  if (x.shape().rank() != 4 || !is_floating_point(x.dtype())) {
    fail("{}: expected a floating-point {{batch, height, width, channels}} input, got {}", op, to_string(x));
  }
}

Tensor concat(const std::vector<Tensor>& tensors) {
  require(!tensors.empty(), "concat: expected at least one tensor");
  int row_count = 0;
  for (const Tensor& tensor : tensors) {
    require_same_shape_dtype_device("concat", tensor.slice(0, 0), tensors.front().slice(0, 0));
    row_count += tensor.size(0);
  }
  Tensor result = tensors.front().new_empty(tensors.front().shape().with(0, row_count));
  int first = 0;
  for (const Tensor& tensor : tensors) {
    result.slice(first, tensor.size(0)).copy_from(tensor);
    first += tensor.size(0);
  }
  return result;
}

}  // namespace impasto
