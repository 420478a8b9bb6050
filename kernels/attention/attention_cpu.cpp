// Each SIMD lane holds one query, so tiles of S, P, Y and dQ are stored transposed (the suffix _t), and the softmax
// needs no cross-lane operation. One thread computes each output element, in an order that the shapes alone determine.
#include "kernels/attention/tiles_cpu.h"
#include "kernels/common/simd_math.h"

namespace impasto::kernels {
namespace cpu {
namespace {

constexpr int kTileQueries = 48, kTileKeys = 96;

/// One thread's float32 copy of the current head's K and V, which all its query tiles reuse.
struct KeysAndValues {
  explicit KeysAndValues(const AttentionProblem& op)
      : k(op.k.token_count, op.config.head_size), v(op.k.token_count, op.config.head_size) {}

  template <class T>
  void load_head(const AttentionProblem& op, int head) {
    if (std::exchange(loaded_head, head) == head) return;
    load_tile(k, op.config.get_head<T>(op.k, head), 0, op.k.token_count, op.config.head_size);
    load_tile(v, op.config.get_head<T>(op.v, head), 0, op.v.token_count, op.config.head_size);
  }

  TileBuffer k, v;
  int loaded_head = -1;
};

/// Up to kTileQueries queries of one head.
struct QueryRange {
  QueryRange(const AttentionProblem& op, int head, int first)
      : head(head),
        first(first),
        count(std::min(kTileQueries, op.q.token_count - first)),
        log_sum_exp(op.log_sum_exp + int64_t{head} * op.q.token_count + first) {}

  int head, first, count;
  float* log_sum_exp;
};

/// The rows of an operand for a QueryRange, in both orientations.
template <class T>
struct QueryTile {
  explicit QueryTile(const AttentionConfig& config)
      : config(config), rows(kTileQueries, config.head_size), transposed(config.head_size, kTileQueries) {}

  void load(const AttentionOperand& from, const QueryRange& range) {
    load_tile(rows, config.get_head<T>(from, range.head), range.first, range.count, config.head_size);
    transpose_tile(transposed, rows, range.count, config.head_size);
  }
  /// Stores `factor` times the transpose of `transposed`.
  void store(const AttentionOperand& to, const QueryRange& range, float factor = 1) {
    transpose_tile(rows, transposed, config.head_size, range.count);
    store_tile(config.get_head<T>(to, range.head), rows, range.first, range.count, config.head_size, factor);
  }

  AttentionConfig config;
  TileBuffer rows, transposed;
};

void scale_columns(Tile tile, int row_count, int column, const Floats& factors) {
  for (int row = 0; row < row_count; ++row) tile.store(row, column, tile.load(row, column) * factors);
}

/// The online softmax of kLanes queries.
struct RunningSoftmax {
  /// Replaces the scores in `column` with their exponentials. Returns the factor that rescales earlier results.
  Floats update(const AttentionConfig config, const Tile scores_t, int key_count, int column) {
    Floats new_max = max, tile_sum = 0;
    for (int key = 0; key < key_count; ++key) {
      const Floats score = scores_t.load(key, column);
      new_max = select_greater(score, new_max, score, new_max);
    }
    for (int key = 0; key < key_count; ++key) {
      const Floats weight = compute_exp2(config.to_exponent(scores_t.load(key, column), new_max));
      scores_t.store(key, column, weight);
      tile_sum += weight;
    }
    const Floats correction = compute_exp2(config.to_exponent(max, new_max));
    max = new_max;
    sum = sum * correction + tile_sum;
    return correction;
  }

  Floats max = -INFINITY, sum = 0;
};

/// Each thread of the parallel region calls it. A task is one query tile of one head.
template <class T>
void run_forward(const AttentionProblem& op) {
  const AttentionConfig& config = op.config;
  const int head_size = config.head_size;
  const int64_t tiles_per_head = ceil_div(op.q.token_count, kTileQueries);
  KeysAndValues kv(op);
  QueryTile<T> q(config), y(config);
  const TileBuffer p_t(kTileKeys, kTileQueries);
#pragma omp for schedule(static) nowait
  for (int64_t task = 0; task < config.get_total_head_count() * tiles_per_head; ++task) {
    const QueryRange queries(op, task / tiles_per_head, task % tiles_per_head * kTileQueries);
    kv.load_head<T>(op, queries.head);
    q.load(op.q, queries);
    RunningSoftmax softmax[kTileQueries / kLanes];
    for (int key = 0; key < op.k.token_count; key += kTileKeys) {
      const int key_count = std::min(kTileKeys, op.k.token_count - key);
      multiply_tiles(p_t, kv.k.skip(key), q.transposed, {key_count, queries.count, head_size});
      for (int query = 0; query < queries.count; query += kLanes) {
        const Floats correction = softmax[query / kLanes].update(config, p_t, key_count, query);
        if (key > 0) scale_columns(y.transposed, head_size, query, correction);
      }
      multiply_tiles(y.transposed, kv.v.skip(key), p_t,
                     {.m = head_size, .n = queries.count, .k = key_count, .transpose_a = true, .accumulate = key > 0});
    }
    for (int query = 0; query < queries.count; query += kLanes)
      scale_columns(y.transposed, head_size, query, 1 / softmax[query / kLanes].sum);
    y.store(op.y, queries);
    for (int query = 0; query < queries.count; ++query) {
      const auto& [max, sum] = softmax[query / kLanes];
      queries.log_sum_exp[query] = config.to_log_sum_exp(max.get_lane(query % kLanes), sum.get_lane(query % kLanes));
    }
  }
}

/// The softmax gradient of kLanes queries.
struct SoftmaxGradient {
  SoftmaxGradient() = default;
  SoftmaxGradient(const QueryRange& queries, Tile y_t, Tile dy_t, int head_size, int column)
      : log_sum_exp(SimdRow<BFloat16>{0, queries.count}.load(queries.log_sum_exp, column)), delta(0) {
    for (int c = 0; c < head_size; ++c) delta += y_t.load(c, column) * dy_t.load(c, column);
  }

  /// In `column`, turns `p_t` from S into P, and `ds_t` from dY V' into dS / scale.
  void apply(this const SoftmaxGradient self, const AttentionConfig config, Tile p_t, Tile ds_t, int key_count,
             int column) {
    for (int key = 0; key < key_count; ++key) {
      const Floats probability = compute_exp2(config.to_exponent(p_t.load(key, column), self.log_sum_exp));
      p_t.store(key, column, probability);
      ds_t.store(key, column, probability * (ds_t.load(key, column) - self.delta));
    }
  }

  Floats log_sum_exp, delta;
};

/// Each thread of the parallel region calls it. A task is one head, since dK and dV are sums over all its queries.
template <class T>
void run_backward(const AttentionBackward& op) {
  const AttentionConfig& config = op.config;
  const int head_size = config.head_size;
  KeysAndValues kv(op);
  QueryTile<T> q(config), y(config), dq(config), dy(config);
  const TileBuffer dk(op.k.token_count, head_size), dv(op.k.token_count, head_size);
  const TileBuffer p_t(kTileKeys, kTileQueries), ds_t(kTileKeys, kTileQueries);
#pragma omp for schedule(dynamic) nowait
  for (int head = 0; head < config.get_total_head_count(); ++head) {
    kv.load_head<T>(op, head);
    for (int first_query = 0; first_query < op.q.token_count; first_query += kTileQueries) {
      const QueryRange queries(op, head, first_query);
      q.load(op.q, queries);
      y.load(op.y, queries);
      dy.load(op.dy, queries);
      SoftmaxGradient softmax[kTileQueries / kLanes];
      for (int query = 0; query < queries.count; query += kLanes)
        softmax[query / kLanes] = {queries, y.transposed, dy.transposed, head_size, query};
      for (int key = 0; key < op.k.token_count; key += kTileKeys) {
        const int key_count = std::min(kTileKeys, op.k.token_count - key);
        multiply_tiles(p_t, kv.k.skip(key), q.transposed, {key_count, queries.count, head_size});
        multiply_tiles(ds_t, kv.v.skip(key), dy.transposed, {key_count, queries.count, head_size});
        for (int query = 0; query < queries.count; query += kLanes)
          softmax[query / kLanes].apply(config, p_t, ds_t, key_count, query);
        const TileProduct over_queries{
            .m = key_count, .n = head_size, .k = queries.count, .accumulate = first_query > 0};
        multiply_tiles(dv.skip(key), p_t, dy.rows, over_queries);
        multiply_tiles(dk.skip(key), ds_t, q.rows, over_queries);
        multiply_tiles(
            dq.transposed, kv.k.skip(key), ds_t,
            {.m = head_size, .n = queries.count, .k = key_count, .transpose_a = true, .accumulate = key > 0});
      }
      dq.store(op.dq, queries, config.scale);
    }
    store_tile(config.get_head<T>(op.dk, head), dk, 0, op.k.token_count, head_size, config.scale);
    store_tile(config.get_head<T>(op.dv, head), dv, 0, op.k.token_count, head_size);
  }
}

}  // namespace
}  // namespace cpu

void Attention::run_on_cpu() const {
#pragma omp parallel
  config.bf16 ? cpu::run_forward<BFloat16>(*this) : cpu::run_forward<float>(*this);
}

void AttentionBackward::run_on_cpu() const {
#pragma omp parallel
  config.bf16 ? cpu::run_backward<BFloat16>(*this) : cpu::run_backward<float>(*this);
}

}  // namespace impasto::kernels
