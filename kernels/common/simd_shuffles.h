// Cross-lane operations on CPU SIMD registers.
#pragma once

#include <array>
#include <utility>

#include "kernels/common/simd_lanes.h"

namespace impasto::kernels::cpu {

/// One SIMD register of channels.
using Floats = Vec<SimdLanes, BFloat16>;
inline constexpr int kLanes = Floats::kWidth;

template <size_t kLength>
using VecArray = std::array<Floats, kLength>;

/// Returns the even (kParity = 0) or odd (kParity = 1) lanes of a, followed by those of b.
template <int kParity>
IMPASTO_PORTABLE Floats deinterleave(const Floats& a, const Floats& b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return reinterpret_bits<Floats>(__builtin_shufflevector(a.part[0], b.part[0], (2 * kLane + kParity)...));
  }(std::make_integer_sequence<int, kLanes>());
}

/// Returns a vector whose lane i is the horizontal reduction of registers[i] by `combine`.
template <int kCount = kLanes, class Combine>
IMPASTO_PORTABLE Floats reduce_lanes(const Floats* registers, const Combine& combine) {
  if constexpr (kCount == 1) {
    return *registers;
  } else {
    const Floats a = reduce_lanes<kCount / 2>(registers, combine);
    const Floats b = reduce_lanes<kCount / 2>(registers + kCount / 2, combine);
    return combine(deinterleave<0>(a, b), deinterleave<1>(a, b));
  }
}

IMPASTO_PORTABLE Floats sum_lanes(const Floats* registers) {
  return reduce_lanes(registers, [](const Floats& a, const Floats& b) { return a + b; });
}

/// Loads a kLanes x kLanes block of floats with row stride `stride`, and returns its columns.
[[gnu::flatten]] inline VecArray<kLanes> load_transposed(const float* block, int64_t stride) {
  VecArray<kLanes> vectors;
  IMPASTO_UNROLL
  for (int i = 0; i < kLanes; ++i) vectors[i] = Floats::load(block, i * stride);
  IMPASTO_UNROLL
  for (int span = 1; span < kLanes; span *= 2) {
    const VecArray<kLanes> previous = vectors;
    IMPASTO_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      vectors[i] = deinterleave<0>(previous[2 * i], previous[2 * i + 1]);
      vectors[kLanes / 2 + i] = deinterleave<1>(previous[2 * i], previous[2 * i + 1]);
    }
  }
  return vectors;
}

}  // namespace impasto::kernels::cpu
