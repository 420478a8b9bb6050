// Self-attention with 16-bit integer products, whose rounding error is far below that of the 8-bit layers around it. As
// in attention_cpu.cpp, each SIMD lane holds one query, and the softmax is online. Each word holds two integers that
// are adjacent in a sum, and their ranges are the widest at which no sum overflows.
#include "kernels/quantized/quantized_attention.h"

#include "kernels/attention/attention.h"
#include "kernels/common/launch.h"
#include "kernels/quantized/quantization.h"

namespace impasto::kernels {
namespace cpu {
namespace {

using Integers = SimdLanes::Integers;

constexpr int kHeadSize = kGroupSize, kHeadWords = kHeadSize / 2;
constexpr int kTileKeys = 128, kTileVectors = 2, kTileQueries = kTileVectors * kLanes;
constexpr int kProductRows = 4;
constexpr float kMaxQueryOrKey = 4095;  // The difference of two scores, each of 64 products, is below 2^31.
constexpr float kMaxWeight = 8191, kMaxValue = 2047;  // So is a sum of kTileKeys products.

IMPASTO_PORTABLE Integers pack_pair(const Floats& low, const Floats& high) {
  return reinterpret_bits<Integers>((round_to_integer(low) & 0xFFFF) | round_to_integer(high) << 16);
}

IMPASTO_PORTABLE Integers get_max(Integers a, Integers b) { return a > b ? a : b; }

/// Returns the larger of `peak` and the magnitude of `value`. It compares their bits, so NaN propagates.
IMPASTO_PORTABLE Floats update_peak(const Floats& peak, const Floats& value) {
  return reinterpret_bits<Floats>(
      get_max(reinterpret_bits<Integers>(peak), reinterpret_bits<Integers>(value) & INT32_MAX));
}

IMPASTO_PORTABLE Floats get_step(const Floats& peak, float max_integer) { return peak / max_integer + 1e-30F; }

/// One head's keys, with one step, and its values, with a step for each channel.
struct PackedHead {
  explicit PackedHead(int token_count)
      : token_count(token_count), keys(round_up(token_count, kProductRows)), value_pairs(keys.size() / 2) {}

  /// The padding repeats the last token, so it changes no maximum.
  [[gnu::flatten]] void pack(const float* k, const float* v, int64_t stride) {
    const auto load_row = [&](const float* rows, int token) {
      return load_group(rows + std::min(token, token_count - 1) * stride, 0);
    };
    Floats key_peak = 0;
    Group value_peaks{}, value_factors;
    for (int token = 0; token < token_count; ++token) {
      const Group key = load_row(k, token), value = load_row(v, token);
      IMPASTO_UNROLL
      for (int i = 0; i < kGroupVectors; ++i) {
        key_peak = update_peak(key_peak, key[i]);
        value_peaks[i] = update_peak(value_peaks[i], value[i]);
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) key_peak = update_peak(key_peak, key_peak.get_lane(lane));
    key_step = get_step(key_peak, kMaxQueryOrKey);
    const Floats key_factor = 1 / key_step;
    for (int i = 0; i < kGroupVectors; ++i) {
      value_steps[i] = get_step(value_peaks[i], kMaxValue);
      value_factors[i] = 1 / value_steps[i];
    }
    for (int token = 0; token < std::ssize(keys); ++token) {
      const Group key = load_row(k, token);
      IMPASTO_UNROLL
      for (int i = 0; i < kGroupVectors / 2; ++i)
        keys[token][i] = pack_pair(key[i] * key_factor, key[i + kGroupVectors / 2] * key_factor);
    }
    for (int pair = 0; pair < std::ssize(value_pairs); ++pair) {
      const Group even = load_row(v, 2 * pair), odd = load_row(v, 2 * pair + 1);
      IMPASTO_UNROLL
      for (int i = 0; i < kGroupVectors; ++i)
        value_pairs[pair][i] = pack_pair(even[i] * value_factors[i], odd[i] * value_factors[i]);
    }
  }

  int token_count;
  std::vector<std::array<Integers, kGroupVectors / 2>> keys;  ///< Word c holds the channels c and c + 32.
  std::vector<std::array<Integers, kGroupVectors>> value_pairs;
  Floats key_step;
  Group value_steps;
};

/// Calls on_sum(row, j, the sum over k of a[row kRowStride + k kWordStride] b[k][j]).
template <int kRowStride, int kWordStride, int kVectors>
IMPASTO_PORTABLE void multiply_pairs(const void* a, const Integers (*b)[kVectors], int row_count, int word_count,
                                     const auto& on_sum) {
  for (int first = 0; first < row_count; first += kProductRows) {
    Integers sums[kProductRows * kVectors] = {};
    const int32_t* words = static_cast<const int32_t*>(a) + first * kRowStride;
    for (int k = 0; k < word_count; ++k, words += kWordStride) {
      IMPASTO_UNROLL
      for (int i = 0; i < kProductRows * kVectors; ++i)
        add_products_of_pairs(sums[i], words[i / kVectors * kRowStride] - Integers{}, b[k][i % kVectors]);
    }
    IMPASTO_UNROLL
    for (int i = 0; i < kProductRows * kVectors; ++i) on_sum(first + i / kVectors, i % kVectors, sums[i]);
  }
}

/// The attention of kVectors * kLanes queries.
template <int kVectors>
class QueryTile {
 public:
  QueryTile(const PackedHead& head, const Group* queries) : head_(head) {
    for (int j = 0; j < kVectors; ++j) {
      VecArray<kLanes> channels[kGroupVectors];
      Floats peak = 0;
      for (int i = 0; i < kGroupVectors; ++i) {
        channels[i] = load_transposed(reinterpret_cast<const float*>(&queries[j * kLanes][i]), kHeadSize);
        for (const Floats& value : channels[i]) peak = update_peak(peak, value);
      }
      const Floats step = get_step(peak, kMaxQueryOrKey), factor = 1 / step;
      for (int c = 0; c < kHeadWords; ++c) {
        queries_[c][j] = pack_pair(channels[c / kLanes][c % kLanes] * factor,
                                   channels[(c + kHeadWords) / kLanes][c % kLanes] * factor);
      }
      score_steps_[j] = step * head.key_step * (std::numbers::log2e_v<float> / std::sqrt(float{kHeadSize}));
      max_exponents_[j] = -INFINITY;
    }
  }

  void add_keys(int first_key, int key_count) {
    Integers scores[kTileKeys][kVectors], weights[kTileKeys / 2][kVectors], max_scores[kVectors];
    std::ranges::fill(max_scores, INT32_MIN - Integers{});
    multiply_pairs<kHeadWords, 1>(&head_.keys[first_key], queries_, key_count, kHeadWords,
                                  [&](int key, int j, Integers score) {
                                    scores[key][j] = score;
                                    max_scores[j] = get_max(max_scores[j], score);
                                  });
    Floats old_factors[kVectors], new_factors[kVectors];
    for (int j = 0; j < kVectors; ++j) {
      const Floats tile_sum = compute_weights(scores, key_count, j, max_scores[j], weights);
      const Floats tile_max = to_floats(max_scores[j]) * score_steps_[j],
                   new_max = maximum(max_exponents_[j], tile_max);
      old_factors[j] = compute_exp2(std::exchange(max_exponents_[j], new_max) - new_max);
      // Comparing first keeps a fused multiply-add from subtracting the rounded maximum from the exact one.
      new_factors[j] = select_equal(tile_max, new_max, 1, compute_exp2(tile_max - new_max));
      sums_[j] = sums_[j] * old_factors[j] + tile_sum * new_factors[j];
    }
    multiply_pairs<1, kHeadSize>(&head_.value_pairs[first_key / 2], weights, kHeadSize, ceil_div(key_count, 2),
                                 [&](int c, int j, Integers sum) {
                                   outputs_[j][c] = outputs_[j][c] * old_factors[j] + to_floats(sum) * new_factors[j];
                                 });
  }

  void store(Group* rows) const {
    for (int j = 0; j < kVectors; ++j) {
      const Floats factors = 1 / sums_[j];
      for (int i = 0; i < kGroupVectors; ++i) {
        const auto values = load_transposed(reinterpret_cast<const float*>(&outputs_[j][i * kLanes]), kLanes);
        for (int lane = 0; lane < kLanes; ++lane)
          rows[j * kLanes + lane][i] = values[lane] * head_.value_steps[i] * factors.get_lane(lane);
      }
    }
  }

 private:
  /// Packs the softmax weights of vector `j`, relative to the tile's largest, and returns their sum.
  Floats compute_weights(const Integers (*scores)[kVectors], int key_count, int j, Integers max_score,
                         Integers (*weights)[kVectors]) const {
    using Rows = InterleavedFloats<kProductRows>;
    const Floats step = score_steps_[j];
    Integers sum{};
    for (int first = 0; first < key_count; first += kProductRows) {
      VecArray<kProductRows> values;
      IMPASTO_UNROLL
      for (int i = 0; i < kProductRows; ++i) values[i] = to_floats(scores[first + i][j] - max_score) * step;
      values = reinterpret_bits<VecArray<kProductRows>>(compute_exp2<4>(reinterpret_bits<Rows>(values)));
      if (first + kProductRows > key_count) [[unlikely]] {
        IMPASTO_UNROLL
        for (int i = 1; i < kProductRows; ++i) values[i] = first + i < key_count ? values[i] : 0;
      }
      IMPASTO_UNROLL
      for (int i = 0; i < kProductRows; i += 2) {
        weights[(first + i) / 2][j] = pack_pair(values[i] * kMaxWeight, values[i + 1] * kMaxWeight);
        add_products_of_pairs(sum, weights[(first + i) / 2][j], 0x10001 - Integers{});
      }
    }
    return to_floats(sum);
  }

  const PackedHead& head_;
  Integers queries_[kHeadWords][kVectors];
  Floats score_steps_[kVectors];  ///< They convert scores to exponents of 2.
  Floats max_exponents_[kVectors], sums_[kVectors] = {}, outputs_[kVectors][kHeadSize] = {};
};

/// Replaces the queries in `rows` with their outputs.
template <int kVectors>
[[gnu::flatten]] void attend(const PackedHead& head, Group* rows) {
  const int tile_size = round_up(ceil_div(head.token_count, ceil_div(head.token_count, kTileKeys)), kProductRows);
  QueryTile<kVectors> tile(head, rows);
  for (int key = 0; key < head.token_count; key += tile_size)
    tile.add_keys(key, std::min(tile_size, head.token_count - key));
  tile.store(rows);
}

struct QuantizedAttention {
  /// A task is one query tile of one head.
  void run_on_cpu() const {
    const int64_t width = head_count * kHeadSize, tiles_per_head = ceil_div(token_count, kTileQueries);
#pragma omp parallel
    {
      PackedHead packed(token_count);
      int64_t packed_head = -1;
#pragma omp for schedule(static) nowait
      for (int64_t task = 0; task < tiles_per_head * head_count * batch_size; ++task) {
        const int64_t head = task / tiles_per_head, first_token = head / head_count * token_count;
        const int64_t first_channel = head % head_count * kHeadSize, first_query = task % tiles_per_head * kTileQueries;
        const float* q = qkv + first_token * 3 * width + first_channel;
        if (std::exchange(packed_head, head) != head) packed.pack(q + width, q + 2 * width, 3 * width);
        const int query_count = std::min<int>(kTileQueries, token_count - first_query);
        Group rows[kTileQueries];
        for (int i = 0; i < kTileQueries; ++i)
          rows[i] = i < query_count ? load_group(q + (first_query + i) * 3 * width, 0) : Group{};
        query_count > kLanes ? attend<kTileVectors>(packed, rows) : attend<1>(packed, rows);
        for (int i = 0; i < query_count; ++i)
          memcpy(y + (first_token + first_query + i) * width + first_channel, &rows[i], sizeof(Group));
      }
    }
  }
  void run_on_gpu() const {}

  const float* qkv;
  float* y;
  int batch_size, token_count, head_count;
};

}  // namespace
}  // namespace cpu

Tensor quantized_attention(const Tensor& qkv, int head_count) {
  const Shape& shape = qkv.shape();
  if (!supports_quantization() || qkv.device() != Device::cpu || qkv.dtype() != DType::f32 || shape.rank() != 3 ||
      qkv.element_count() == 0 || shape[2] != int64_t{3} * head_count * cpu::kHeadSize) {
    return attention({qkv}, head_count).y;
  }
  Tensor y = qkv.new_empty(shape.with(2, shape[2] / 3));
  LaunchInfo info = memory_bound_launch_info("quantized_attention", y, 4);
  info.flops = 4.0 * shape[1] * static_cast<double>(y.element_count());
  launch(info, Device::cpu,
         cpu::QuantizedAttention{qkv.data<float>(), y.data<float>(), shape[0], shape[1], head_count});
  return y;
}

}  // namespace impasto::kernels
