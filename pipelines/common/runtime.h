#pragma once

#include <mutex>
#include <string>

#include "tensor/tensor.h"

namespace impasto {

/// The device that a job runs on and the dtype of its activations.
struct Runtime {
  Device device = Device::cpu;
  DType precision = DType::f32;
  bool allows_quantization = false;  ///< Whether a frozen transformer may run with 8-bit matrix products.

  /// `device` is "auto", "cpu" or "cuda[:N]". `precision` is "auto", "fp32" or "bf16". "auto" throws if there is an
  /// NVIDIA driver that does not work.
  static Runtime choose(const std::string& device = "auto", const std::string& precision = "auto");

  /// Returns a line such as "cpu, 8 threads, bf16".
  std::string describe() const;

  /// Serializes GPU access among per-image worker threads. On the CPU it returns an empty lock, so they run
  /// concurrently.
  std::unique_lock<std::mutex> lock_device() const;
};

}  // namespace impasto
