// All that differs between instruction sets: sums of products of bytes. Each variant computes the same integers.
#pragma once

#include "kernels/quantized/quantization.h"

namespace impasto::kernels::cpu {

#if defined(__AVX2__) && !defined(__AVX512F__)

/// Each 32-bit lane holds one sum for each half-group. They may wrap around, since only their final values must fit.
using Sums = uint16_t __attribute__((vector_size(32)));

/// Adds the four products of each lane's unsigned `activations` and signed `weights`.
template <size_t kCount>
IMPASTO_PORTABLE void add_byte_products(std::array<Sums, kCount>& sums, Words activations,
                                        const std::array<Words, kCount>& weights) {
  // Without `volatile`, the compiler hoists all multiplications and spills registers.
  Sums pairs[kCount];
  IMPASTO_UNROLL
  for (size_t i = 0; i < kCount; ++i)
    asm volatile("vpmaddubsw %2, %1, %0" : "=x"(pairs[i]) : "x"(activations), "x"(weights[i]));
  IMPASTO_UNROLL
  for (size_t i = 0; i < kCount; ++i) asm volatile("vpaddw %2, %1, %0" : "=x"(sums[i]) : "x"(sums[i]), "x"(pairs[i]));
}

/// Returns each lane's total times its multiplier, which is below 2^15 and is stored in both halves of its word.
IMPASTO_PORTABLE SimdLanes::Integers multiply_sums(Sums sums, Words multipliers) {
  SimdLanes::Integers result;
  asm("vpmaddwd %2, %1, %0" : "=x"(result) : "x"(sums), "xm"(multipliers));
  return result;
}

#else

using Sums = SimdLanes::Integers;

template <size_t kCount>
IMPASTO_PORTABLE void add_byte_products(std::array<Sums, kCount>& sums, Words activations,
                                        const std::array<Words, kCount>& weights) {
  IMPASTO_UNROLL
  for (size_t i = 0; i < kCount; ++i) {
#ifdef __AVX512F__
    // VNNI is in no x86-64 level: supports_quantization() checks for it.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums[i]) : "v"(activations), "v"(weights[i]));
#else
    for (int shift = 0; shift < 32; shift += 8) {
      sums[i] +=
          reinterpret_bits<Sums>(activations << shift >> 24) * (reinterpret_bits<Sums>(weights[i] << shift) >> 24);
    }
#endif
  }
}

IMPASTO_PORTABLE Sums multiply_sums(Sums sums, Words multipliers) {
  return sums * reinterpret_bits<Sums>(multipliers >> 16);
}

#endif

/// One group of input channels for kLanes output channels, one in each lane. QuantizedWeights::blocks holds them as
/// {output group, input group, kGroupVectors}.
struct WeightBlock {
  Sums initial_sums;  ///< They cancel the activations' zero point.
  Words multipliers;  ///< The group's step, in units of its output channel's scale.
  Words words[kGroupWords];
};

}  // namespace impasto::kernels::cpu
