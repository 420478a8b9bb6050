// A task is one group of output channels of one segment. It accumulates in a buffer that stays in the cache, from which
// the epilogue writes either float32 tokens or the next layer's quantized input.
#include "kernels/common/launch.h"
#include "kernels/common/rows_cpu.h"
#include "kernels/elementwise/unary_functors.h"
#include "kernels/matmul/gemm.h"
#include "kernels/quantized/dot_products.h"

namespace impasto::kernels {
namespace cpu {
namespace {

using SegmentBuffer = std::array<Group, Segment::kMaxRowCount>;
static_assert(Segment::kMaxRowCount % kLanes == 0 && Segment::kMaxRowCount % kBlockRows == 0);

/// Quantizes the segment's tokens, times `scales`. It overwrites `rows`.
[[gnu::flatten]] void quantize_segment(SegmentBuffer& rows, const Segment segment, const Group scales,
                                       const TokenBlock to) {
  std::array<Group, kLanes> means{};
  Group mean{};
  for (int row = 0; row < segment.token_count; ++row) {
    IMPASTO_UNROLL
    for (int i = 0; i < kGroupVectors; ++i) mean[i] += rows[row][i];
  }
  for (int i = 0; i < kGroupVectors; ++i) means[0][i] = mean[i] * scales[i] * (1.0F / segment.token_count);
  // Subtracting the rounded mean keeps its rounding error out of the result.
  const float mean_step = compute_steps<false>(means.data()).get_lane(0);
  IMPASTO_UNROLL
  for (int i = 0; i < kGroupVectors; ++i) mean[i] = (means[0][i] * (1 / mean_step) + kRounder - kRounder) * mean_step;

  const auto store_row = [&](int row, const Group& values, float factor) {
    to.rows[row] = pack_group(values, factor);
    for (Words& words : to.rows[row]) words ^= kZeroPoints;
  };
  for (int first = 0; first < segment.get_row_count(); first += kLanes) {
    for (int row = first; row < first + kLanes; ++row) {
      IMPASTO_UNROLL
      for (int i = 0; i < kGroupVectors; ++i)
        rows[row][i] = row < segment.token_count ? rows[row][i] * scales[i] - mean[i] : 0;
    }
    const Floats steps = compute_steps<false>(&rows[first]), factors = 1 / steps;
    steps.store(to.steps, first);
    for (int lane = 0; lane < kLanes; ++lane) store_row(first + lane, rows[first + lane], factors.get_lane(lane));
  }
  store_row(segment.token_count, means[0], 1 / mean_step);
  to.steps[segment.token_count] = mean_step;
}

struct QuantizeTokens {
  void run_on_cpu() const {
#pragma omp parallel
    {
      if (statistics != nullptr) {
#pragma omp for schedule(static)
        for (int64_t token = 0; token < token_count; ++token) compute_statistics(token);
      }
#pragma omp for collapse(2) schedule(static) nowait
      for (int segment = 0; segment < layout.get_segment_count(); ++segment) {
        for (int group = 0; group < layout.get_group_count(); ++group) quantize_block(segment, group);
      }
    }
  }
  void run_on_gpu() const {}

  /// Returns the mean over a token's channels of transform(value).
  float compute_mean(int64_t token, const auto& transform) const {
    Group sums{};
    for (int c = 0; c < width; c += kGroupSize) {
      IMPASTO_UNROLL
      for (int i = 0; i < kGroupVectors; ++i) sums[i] += transform(Floats::load(x, token * width + c + i * kLanes));
    }
    IMPASTO_UNROLL
    for (int i = 1; i < kGroupVectors; ++i) sums[0] += sums[i];
    return SimdRow<BFloat16>::reduce_sum(sums[0]).get_lane(0) / width;
  }

  [[gnu::flatten]] void compute_statistics(int64_t token) const {
    const float mean = compute_mean(token, std::identity());
    const float variance = compute_mean(token, [=](const Floats& value) { return (value - mean) * (value - mean); });
    statistics[2 * token] = mean;
    statistics[2 * token + 1] = 1 / std::sqrt(variance + epsilon);
  }

  [[gnu::flatten]] void quantize_block(this const QuantizeTokens self, int segment_index, int group) {
    const Segment segment = self.layout.get_segment(segment_index);
    SegmentBuffer rows;
    for (int row = 0; row < segment.token_count; ++row) {
      const int64_t token = segment.first_token + row;
      const float mean = self.statistics != nullptr ? self.statistics[2 * token] : 0;
      const float factor = self.statistics != nullptr ? self.statistics[2 * token + 1] : 1;
      IMPASTO_UNROLL
      for (int i = 0; i < kGroupVectors; ++i)
        rows[row][i] = (Floats::load(self.x, token * self.width + group * kGroupSize + i * kLanes) - mean) * factor;
    }
    quantize_segment(rows, segment, load_group(self.channel_scales, group),
                     self.layout.get_block(self.blocks, segment_index, group));
  }

  const float *x, *channel_scales;
  int64_t token_count;
  int width;
  float* statistics;  ///< Each token's mean and inverse standard deviation, or null if it is not normalized.
  float epsilon;
  TokenLayout layout;
  void* blocks;
};

/// Adds one input group's products to kBlockVectors vectors, from `first_vector`, of kBlockRows rows of `outputs`.
IMPASTO_PORTABLE void multiply_block(const PackedGroup* rows, const float* steps, const WeightBlock* weights,
                                     Group* outputs, int first_vector) {
  static_assert(kBlockVectors == 2);
  const auto* words = reinterpret_cast<const uint32_t*>(rows);
  asm volatile("" : "+r"(words));  // Otherwise the compiler hoists all broadcasts out of the caller's loop.
  const WeightBlock &left = weights[first_vector], &right = weights[first_vector + 1];
  std::array<Sums, kBlockVectors> sums[kBlockRows];
  IMPASTO_UNROLL
  for (auto& row_sums : sums) row_sums = {left.initial_sums, right.initial_sums};
  IMPASTO_UNROLL
  for (int word = 0; word < kGroupWords; ++word) {
    IMPASTO_UNROLL
    for (int row = 0; row < kBlockRows; ++row) {
      const Words activations = words[row * kGroupWords + word] - Words{};
      add_byte_products(sums[row], activations, {left.words[word], right.words[word]});
    }
  }
  const Words multipliers[] = {left.multipliers, right.multipliers};
  IMPASTO_UNROLL
  for (int row = 0; row < kBlockRows; ++row) {
    const Floats step = steps[row];
    IMPASTO_UNROLL
    for (int j = 0; j < kBlockVectors; ++j)
      outputs[row][first_vector + j] += to_floats(multiply_sums(sums[row][j], multipliers[j])) * step;
  }
}

/// Adds the products of one input group and one output group. Meanwhile it prefetches the weights that follow.
[[gnu::flatten, gnu::noinline]] void multiply_group(const TokenBlock tokens, int row_count, const WeightBlock* weights,
                                                    Group* outputs) {
  constexpr int kCacheLine = 64;
  const char* next_weights = reinterpret_cast<const char*>(weights + kGroupVectors);
  for (int row = 0; row < row_count; row += kBlockRows) {
#pragma GCC unroll 1
    for (int vector = 0; vector < kGroupVectors; vector += kBlockVectors, next_weights += kCacheLine) {
      __builtin_prefetch(next_weights, 0, 2);
      multiply_block(tokens.rows + row, tokens.steps + row, weights, outputs + row, vector);
    }
  }
}

using Interleaved = InterleavedFloats<4>;

/// Returns x sigmoid(p(x)), where the odd polynomial p has `coefficients`, from the highest power down.
template <size_t kCount>
IMPASTO_PORTABLE Interleaved apply_gate(const Interleaved& x, const std::array<float, kCount>& coefficients) {
  constexpr float kFactor = -std::numbers::log2e_v<float>;
  Interleaved sum = coefficients[0] * kFactor;
  IMPASTO_UNROLL
  for (size_t i = 1; i < kCount; ++i) sum = sum * (x * x) + coefficients[i] * kFactor;
  const Interleaved exponent = sum * x;
  return x / (1 + compute_exp2<4>(select_greater(64, exponent, exponent, 64)));
}

/// Both forms of GELU have an absolute error below 2e-5, at a third of the cost of their functors.
IMPASTO_PORTABLE Interleaved activate(Activation activation, const Interleaved& x) {
  // A minimax fit of the logit of the normal CDF, weighted by its effect on GELU.
  constexpr std::array kNormalLogit{2.22526525e-6F, -6.0934428e-5F, -2.50952247e-4F, 7.29398613e-2F, 1.59565515F};
  if (activation == Activation::gelu) return apply_gate(x, kNormalLogit);
  if (activation == Activation::gelu_tanh) return apply_gate(x, std::array{GeluTanh::kCubic, GeluTanh::kLinear});
  return activation == Activation::relu ? relu(x) : x;
}

struct QuantizedLinear {
  void run_on_cpu() const {
#pragma omp parallel for collapse(2) schedule(dynamic)
    for (int segment = 0; segment < x_layout.get_segment_count(); ++segment) {
      for (int group = 0; group < y_layout.get_group_count(); ++group) compute_block(segment, group);
    }
  }
  void run_on_gpu() const {}

  [[gnu::flatten]] void compute_block(this const QuantizedLinear self, int segment_index, int group) {
    const Segment segment = self.x_layout.get_segment(segment_index);
    const int input_group_count = self.x_layout.get_group_count();
    SegmentBuffer rows;
    std::fill_n(rows.begin(), segment.get_row_count(), Group{});
    for (int input_group = 0; input_group < input_group_count; ++input_group) {
      multiply_group(self.x_layout.get_block(self.x, segment_index, input_group), segment.get_row_count(),
                     self.weights + (int64_t{group} * input_group_count + input_group) * kGroupVectors, rows.data());
    }

    const Group scales = load_group(self.scales, group);
    Group shifts = load_group(self.bias, group);
    for (int i = 0; i < kGroupVectors; ++i) shifts[i] += rows[segment.token_count][i] * scales[i];
    if (self.next_input_scales == nullptr) {
      const int64_t width = self.y_layout.get_group_count() * kGroupSize;
      for (int row = 0; row < segment.token_count; ++row) {
        IMPASTO_UNROLL
        for (int i = 0; i < kGroupVectors; ++i) {
          const int64_t index = (segment.first_token + row) * width + group * kGroupSize + i * kLanes;
          const Floats shift = self.residual != nullptr ? shifts[i] + Floats::load(self.residual, index) : shifts[i];
          (rows[row][i] * scales[i] + shift).store(static_cast<float*>(self.y), index);
        }
      }
      return;
    }
    for (Group& row : std::span(rows).first(segment.token_count)) {
      for (int first = 0; first < kGroupVectors; first += Interleaved::kParts) {
        Interleaved values;
        IMPASTO_UNROLL
        for (int i = 0; i < Interleaved::kParts; ++i)
          values.part[i] = (row[first + i] * scales[first + i] + shifts[first + i]).part[0];
        values = activate(self.activation, values);
        IMPASTO_UNROLL
        for (int i = 0; i < Interleaved::kParts; ++i) row[first + i].part[0] = values.part[i];
      }
    }
    quantize_segment(rows, segment, load_group(self.next_input_scales, group),
                     self.y_layout.get_block(self.y, segment_index, group));
  }

  TokenLayout x_layout, y_layout;
  void* x;
  const WeightBlock* weights;
  const float *scales, *bias;
  void* y;
  // The epilogue for a float32 `y`, and that for a quantized one.
  const float* residual;
  Activation activation;
  const float* next_input_scales;
};

}  // namespace
}  // namespace cpu

namespace {

void require_input_width(const Shape& shape, const QuantizedWeights& layer) {
  require(shape[2] == layer.input_scales.size(0), "quantized_linear: expected tokens of width {}, got shape {}",
          layer.input_scales.size(0), shape);
}

QuantizedTokens allocate_tokens(const Shape& shape, const QuantizedWeights& layer) {
  require_input_width(shape, layer);
  const cpu::TokenLayout layout(shape);
  const Shape block_shape{layout.get_segment_count(), layout.get_group_count(), layout.get_block_bytes()};
  return {Tensor::empty(block_shape, DType::u8, Device::cpu), shape};
}

Shape get_output_shape(const QuantizedTokens& x, const QuantizedWeights& weights) {
  require_input_width(x.shape, weights);
  return x.shape.with(2, weights.bias.size(0));
}

void launch_linear(const QuantizedTokens& x, const QuantizedWeights& weights, const Tensor& y, const Tensor& residual,
                   Activation activation = Activation::none, const Tensor& next_input_scales = {}) {
  const Shape shape = get_output_shape(x, weights);
  const LaunchInfo info{"quantized_linear",
                        x.shape,
                        static_cast<double>(x.blocks.byte_count() + weights.blocks.byte_count() + y.byte_count()),
                        2.0 * static_cast<double>(shape.element_count()) * x.shape[2],
                        {shape[2], x.shape[2]}};
  launch(info, Device::cpu,
         cpu::QuantizedLinear{cpu::TokenLayout(x.shape), cpu::TokenLayout(shape), x.blocks.data_ptr(),
                              static_cast<const cpu::WeightBlock*>(weights.blocks.data_ptr()),
                              weights.scales.data<float>(), weights.bias.data<float>(), y.data_ptr(),
                              residual.data<float>(), activation, next_input_scales.data<float>()});
}

}  // namespace

bool supports_quantization() {
#ifdef __AVX512F__
  return __builtin_cpu_supports("avx512vnni") != 0;
#else
  return true;
#endif
}

bool has_fast_quantization() { return cpu::kLanes >= 8 && supports_quantization() && !cpu::has_amx(); }

QuantizedTokens quantize_tokens(const Tensor& tokens, const QuantizedWeights& layer, std::optional<float> epsilon) {
  const Shape& shape = tokens.shape();
  require(tokens.device() == Device::cpu && tokens.dtype() == DType::f32 && shape.rank() == 3 && shape[1] > 0,
          "quantize_tokens: expected fp32 CPU tokens {{batch_size, token_count, width}}, got {}", to_string(tokens));
  QuantizedTokens result = allocate_tokens(shape, layer);
  const Tensor statistics = epsilon ? tokens.new_empty(shape.with(2, 2)) : Tensor();
  launch(memory_bound_launch_info("quantize_tokens", tokens, 1.25), Device::cpu,
         cpu::QuantizeTokens{tokens.data<float>(), layer.input_scales.data<float>(), int64_t{shape[0]} * shape[1],
                             shape[2], statistics.data<float>(), epsilon.value_or(0), cpu::TokenLayout(shape),
                             result.blocks.data_ptr()});
  return result;
}

Tensor quantized_linear(const QuantizedTokens& x, const QuantizedWeights& weights, const Tensor& residual) {
  Tensor y = Tensor::empty(get_output_shape(x, weights), DType::f32, Device::cpu);
  if (residual) require_same_shape_dtype_device("quantized_linear", y, residual);
  launch_linear(x, weights, y, residual);
  return y;
}

QuantizedTokens quantized_linear(const QuantizedTokens& x, const QuantizedWeights& weights, Activation activation,
                                 const QuantizedWeights& next_layer) {
  QuantizedTokens y = allocate_tokens(get_output_shape(x, weights), next_layer);
  launch_linear(x, weights, y.blocks, {}, activation, next_layer.input_scales);
  return y;
}

}  // namespace impasto::kernels
