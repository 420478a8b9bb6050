// The 8-bit format of weights and activations.
//
// Each group of 64 channels of a token, or of a row of weights, has its own step, so an outlier channel coarsens only
// its group. The step limits the L2 norm of each half of a group to 181. By the Cauchy-Schwarz inequality, the dot
// product of two halves then fits in 16 bits, in which AVX2 accumulates twice as fast as in 32.
//
// The tokens of an image have a large common component, and in a flat region so would their rounding errors. So a
// sequence is split into segments, and each token is stored as its difference from the segment's mean, which is one
// more row of the product.
//
// As in SmoothQuant (Xiao et al., 2023), each input channel is multiplied by a scale, and its weights are divided by
// it. The scale is the square root of those weights' norm, so it needs no calibration data.
#pragma once

#include <algorithm>

#include "kernels/common/simd_math.h"
#include "kernels/quantized/quantized_linear.h"

namespace impasto::kernels::cpu {

inline constexpr int kGroupSize = kQuantizationGroupSize, kGroupVectors = kGroupSize / kLanes;
/// Byte j of a group's 32-bit word i holds channel 16 j + i, so each 16-bit half of a word belongs to one half-group.
inline constexpr int kGroupWords = kGroupSize / 4;
/// The register block of the product is kBlockRows tokens by kBlockVectors vectors of output channels.
inline constexpr int kBlockRows = 6, kBlockVectors = 2;
/// Activations are stored unsigned, since the instructions multiply unsigned by signed bytes.
inline constexpr uint32_t kZeroPoints = 0x80808080;

using Words = SimdLanes::Words;
using Group = VecArray<kGroupVectors>;
using PackedGroup = std::array<Words, kGroupWords / kLanes>;

/// A range of one sequence's tokens. The product's rows are those tokens, their mean, and padding.
struct Segment {
  static constexpr int kMaxRowCount = 288;

  int get_row_count() const { return round_up(token_count + 1, kBlockRows); }

  int64_t first_token;  ///< Counts through the whole batch.
  int token_count;
};

/// One group of channels of a segment.
struct TokenBlock {
  PackedGroup* rows;
  float* steps;
};

/// The layout of QuantizedTokens: one TokenBlock for each segment and group. Only `token_count` determines the
/// segments, so a result depends on neither the rest of the batch nor the thread count.
class TokenLayout {
 public:
  explicit TokenLayout(const Shape& shape)
      : batch_size_(shape[0]),
        token_count_(shape[1]),
        group_count_(shape[2] / kGroupSize),
        segment_size_(round_up(ceil_div(token_count_, ceil_div(token_count_, kMaxSegmentSize)) + 1, kBlockRows) - 1),
        segments_per_sequence_(ceil_div(token_count_, segment_size_)),
        padded_row_count_(round_up(segment_size_ + 1, kGroupSize / sizeof(float))) {}

  int get_segment_count() const { return batch_size_ * segments_per_sequence_; }
  int get_group_count() const { return group_count_; }
  int get_block_bytes() const { return padded_row_count_ * (sizeof(PackedGroup) + sizeof(float)); }

  Segment get_segment(int index) const {
    const int first = index % segments_per_sequence_ * segment_size_;
    return {int64_t{index / segments_per_sequence_} * token_count_ + first,
            std::min(segment_size_, token_count_ - first)};
  }
  TokenBlock get_block(void* blocks, int segment, int group) const {
    auto* rows = reinterpret_cast<PackedGroup*>(static_cast<char*>(blocks) +
                                                (int64_t{segment} * group_count_ + group) * get_block_bytes());
    return {rows, reinterpret_cast<float*>(rows + padded_row_count_)};
  }

 private:
  static constexpr int kMaxSegmentSize = Segment::kMaxRowCount - 1;

  int batch_size_, token_count_, group_count_, segment_size_, segments_per_sequence_, padded_row_count_;
};

/// Returns the smallest steps at which kLanes groups, one in each lane of the result, meet the limits of the format.
/// Weights have a further limit: AVX2 saturates the sum of two adjacent products, each with a factor of up to 255.
template <bool kIsWeight>
IMPASTO_PORTABLE Floats compute_steps(const Group* groups) {
  constexpr int kHalf = kGroupVectors / 2, kQuarter = kGroupVectors / 4;
  constexpr float kMaxNorm = 178.1F;  // Rounding adds up to sqrt(32) / 2, and 181^2 < 2^15.
  constexpr float kMaxMagnitude = 126.9F;
  const auto get_max = [](const Floats& a, const Floats& b) { return select_greater(a, b, a, b); };
  VecArray<kLanes> squares[2], peaks;
  for (int row = 0; row < kLanes; ++row) {
    Floats sums[2] = {0, 0}, peak = 0;
    IMPASTO_UNROLL
    for (int i = 0; i < kGroupVectors; ++i) {
      const Floats value = groups[row][i], square = value * value;
      sums[i / kHalf] += square;
      peak = get_max(square, peak);
      if (kIsWeight && i % kHalf >= kQuarter) {
        const Floats pair = value + groups[row][i - kQuarter];
        peak = get_max(pair * pair, peak);
      }
    }
    squares[0][row] = sums[0];
    squares[1][row] = sums[1];
    peaks[row] = peak;
  }
  // maximum() propagates NaN, which reaches the output through the step. The epsilon covers squares that underflow.
  const Floats squared_norm = maximum(sum_lanes(squares[0].data()), sum_lanes(squares[1].data()));
  return sqrt(maximum(squared_norm * (1 / (kMaxNorm * kMaxNorm)),
                      reduce_lanes(peaks.data(), get_max) * (1 / (kMaxMagnitude * kMaxMagnitude))) +
              1e-34F);
}

IMPASTO_PORTABLE Group load_group(const float* values, int group) {
  Group result;
  IMPASTO_UNROLL
  for (int i = 0; i < kGroupVectors; ++i) result[i] = Floats::load(values, group * kGroupSize + i * kLanes);
  return result;
}

/// Returns the nearest integers to `factor` times `group`, as signed bytes.
IMPASTO_PORTABLE PackedGroup pack_group(const Group& group, const Floats& factor) {
  PackedGroup packed{};
  IMPASTO_UNROLL
  for (int i = 0; i < kGroupVectors; ++i) {
    const Words bytes = round_to_integer(group[i] * factor) & 0xFF;
    packed[i % packed.size()] |= bytes << (8 * (i / packed.size()));
  }
  return packed;
}

}  // namespace impasto::kernels::cpu
