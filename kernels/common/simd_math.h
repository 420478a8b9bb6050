// Arithmetic for the inner loops of CPU kernels.
#pragma once

#include <numbers>

#include "kernels/common/simd_shuffles.h"

namespace impasto::kernels::cpu {

template <int kCount>
struct InterleavedLanes {
  using Part = SimdLanes::Part;
  static constexpr int kParts = kCount, kWidth = kCount * kLanes;
};

/// Several registers that take each step of a formula together. On one register at a time, a long chain of dependent
/// instructions fills the processor's scheduler, and runs at a third of the peak.
template <int kCount>
using InterleavedFloats = Vec<InterleavedLanes<kCount>, BFloat16>;

/// Returns 2^x for x < 128, as 2^n 2^r with n = round(x), in half the instructions of exp(). The relative error is
/// below 3e-7 at degree 6, and 6e-5 at degree 4. Results below 2^-64 are 0, since their products could be subnormal,
/// which some processors handle slowly.
template <int kDegree = 6, class V>
IMPASTO_PORTABLE V compute_exp2(const V& x) {
  constexpr float kBiasedRounder = 0x1.8p23F + 127;  // Adding it leaves the exponent of 2^n in the low mantissa bits.
  constexpr auto kTaylorCoefficients = [] {
    std::array<float, kDegree + 1> coefficients{1};
    for (size_t i = 1; i < coefficients.size(); ++i) coefficients[i] = coefficients[i - 1] * std::numbers::ln2 / i;
    return coefficients;
  }();
  const V shifted = x + kBiasedRounder, r = x - (shifted - kBiasedRounder);
  V polynomial = kTaylorCoefficients.back();
  IMPASTO_UNROLL
  for (int i = kDegree - 1; i >= 0; --i) polynomial = polynomial * r + kTaylorCoefficients[i];
  const auto to_power = [](SimdLanes::Part bits) {
    return reinterpret_bits<SimdLanes::Part>(reinterpret_bits<SimdLanes::Words>(bits) << 23);
  };
  return select_greater(-64, x, 0, polynomial * V::zip(to_power, shifted));
}

/// Adding 1.5 * 2^23 leaves the nearest integer, in two's complement, in a float's low bits.
inline constexpr float kRounder = 0x1.8p23F;

IMPASTO_PORTABLE SimdLanes::Words round_to_integer(const Floats& value) {
  return reinterpret_bits<SimdLanes::Words>(value + kRounder);
}

IMPASTO_PORTABLE Floats to_floats(SimdLanes::Integers values) {
  return reinterpret_bits<Floats>(__builtin_convertvector(values, SimdLanes::Part));
}

/// Adds the two products of each lane's signed 16-bit integers. With AVX-512, the caller must check for VNNI, which is
/// in no x86-64 level.
IMPASTO_PORTABLE void add_products_of_pairs(SimdLanes::Integers& sum, SimdLanes::Integers a, SimdLanes::Integers b) {
#ifdef __AVX512F__
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVX2__)
  SimdLanes::Integers pair_sums;  // One asm statement, or the compiler hoists all multiplications and spills registers.
  asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sum), "=x"(pair_sums) : "x"(a), "x"(b));
#else
  sum += (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

}  // namespace impasto::kernels::cpu
