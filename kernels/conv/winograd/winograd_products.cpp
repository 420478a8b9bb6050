#include "kernels/conv/winograd/winograd_products.h"

#include <algorithm>

#include "kernels/common/simd_math.h"

namespace impasto::kernels::cpu {
namespace {

using Integers = SimdLanes::Integers;
using Words = SimdLanes::Words;

IMPASTO_PORTABLE void sum_squares(const Tile* tiles, int count, Floats* totals) {
  constexpr int kPointsPerPass = kPointCount / 3;  // As many as fit in registers.
  for (int first = 0; first < kPointCount; first += kPointsPerPass) {
    VecArray<kPointsPerPass> sums{};
    for (const Tile* tile = tiles; tile != tiles + count; ++tile) {
      IMPASTO_UNROLL
      for (int i = 0; i < kPointsPerPass; ++i) sums[i] += (*tile)[first + i] * (*tile)[first + i];
    }
    IMPASTO_UNROLL
    for (int i = 0; i < kPointsPerPass; ++i) totals[first + i] = sums[i];
  }
}

/// Returns the quantization step. The epsilon covers squares that underflow. NaN and infinity propagate through the
/// step to the products.
IMPASTO_PORTABLE Floats get_quantization_step(const Floats& squared_norm) {
  return sqrt(squared_norm + 1e-34F) * (1.0F / 32760);
}

/// Computes one accumulator block at one point, and prefetches `prefetch_panel`.
template <int kStripCount>
void multiply_block(const QuantizedMatrices& left, int first_row, const QuantizedMatrices& right, int first_strip,
                    int point, const Floats* prefetch_panel, Tile* products) {
  const int64_t pair_count = left.pair_count(), lane = first_row % kLanes;
  const bool by_pair = left.order == QuantizedMatrices::by_pair;
  const int64_t row_stride = by_pair ? 1 : pair_count, pair_stride = by_pair ? kLanes : 1;
  const Floats* row_panel = left.get_panel(first_row / kLanes, point);
  const Floats* columns[kStripCount];
  for (int strip = 0; strip < kStripCount; ++strip) columns[strip] = right.get_panel(first_strip + strip, point);

  Integers sums[kRowsPerBlock][kStripCount] = {};
  const float* words = reinterpret_cast<const float*>(row_panel) + lane * row_stride;
  for (int64_t pair = 0; pair < pair_count; ++pair, words += pair_stride) {
    __builtin_prefetch(prefetch_panel + pair, 0, 2);
    IMPASTO_UNROLL
    for (int row = 0; row < kRowsPerBlock; ++row) {
      const Integers word = reinterpret_bits<int32_t>(words[row * row_stride]) - Integers{};
      IMPASTO_UNROLL
      for (int strip = 0; strip < kStripCount; ++strip)
        add_products_of_pairs(sums[row][strip], word, reinterpret_bits<Integers>(columns[strip][pair]));
    }
  }

  IMPASTO_UNROLL
  for (int strip = 0; strip < kStripCount; ++strip) {
    const Floats steps = kWeights[point / kTileSize] * kWeights[point % kTileSize] * columns[strip][pair_count];
    IMPASTO_UNROLL
    for (int row = 0; row < kRowsPerBlock; ++row) {
      products[(first_row + row) * kStripsPerBlock + strip][point] =
          to_floats(sums[row][strip]) * row_panel[pair_count].part[0][lane + row] * steps;
    }
  }
}

}  // namespace

void quantize_strip(const Tile* tiles, const QuantizedMatrices to, int strip) {
  Tile scales;
  sum_squares(tiles, to.length, scales.data());
  for (int point = 0; point < kPointCount; ++point) {
    const Floats step = get_quantization_step(scales[point]);
    to.get_panel(strip, point)[to.pair_count()] = step;
    scales[point] = 1 / step;
  }
  for (int i = 0; i < to.length; i += 2) {
    IMPASTO_UNROLL
    for (int point = 0; point < kPointCount; ++point) {
      const Words low = round_to_integer(scales[point] * tiles[i][point]) & 0xFFFF;
      const Words high = i + 1 < to.length ? round_to_integer(scales[point] * tiles[i + 1][point]) << 16 : Words{};
      to.get_panel(strip, point)[i / 2] = reinterpret_bits<Floats>(low | high);
    }
  }
}

void quantize_vector(const Tile* tiles, const QuantizedMatrices to, int vector) {
  constexpr int kPadded = round_up(kPointCount, kLanes);
  const int count = to.length / kLanes, lane = vector % kLanes;
  VecArray<kPadded> squares;
  sum_squares(tiles, count, squares.data());
  IMPASTO_UNROLL
  for (int point = kPointCount; point < kPadded; ++point) squares[point] = 0;
  float steps[kPadded], scales[kPadded];
  for (int point = 0; point < kPointCount; point += kLanes) {
    const Floats step = get_quantization_step(sum_lanes(&squares[point]));
    step.store(steps, point);
    (1 / step).store(scales, point);
  }
  for (int point = 0; point < kPointCount; ++point) {
    Floats* panel = to.get_panel(vector / kLanes, point);
    reinterpret_cast<float*>(panel + to.pair_count())[lane] = steps[point];
    const Floats scale = scales[point];
    int16_t* elements = reinterpret_cast<int16_t*>(panel) + lane * to.length;
    for (int i = 0; i < count; ++i) {
      const auto halves = __builtin_convertvector(round_to_integer(scale * tiles[i][point]), SimdLanes::Halves);
      memcpy(elements + i * kLanes, &halves, sizeof halves);
    }
  }
}

void multiply(const QuantizedMatrices& left, int row_count, const QuantizedMatrices& right, int first_strip,
              int strip_count, Tile* products) {
  const auto block = strip_count == 1 ? multiply_block<1> : multiply_block<kStripsPerBlock>;
  for (int point = 0; point < kPointCount; ++point) {
    for (int row = 0, block_index = 0; row < row_count; row += kRowsPerBlock, ++block_index) {
      const Floats* prefetch_panel =
          block_index < strip_count
              ? right.get_panel(first_strip + block_index, point + 1)
              : left.get_panel(std::min(block_index - strip_count, (row_count - 1) / kLanes), point + 1);
      block(left, row, right, first_strip, point, prefetch_panel, products);
    }
  }
}

}  // namespace impasto::kernels::cpu
