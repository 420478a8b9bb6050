#include <numeric>

#include "kernels/common/launch.h"
#include "kernels/quantized/dot_products.h"

namespace impasto::kernels {
namespace cpu {
namespace {

/// Quantizes kLanes output channels at a time.
struct QuantizeWeights {
  void run_on_cpu() const {
    compute_input_scales();
    std::vector<float> factors(in_features);
    for (int c = 0; c < in_features; ++c) factors[c] = (input_gain != nullptr ? input_gain[c] : 1) / input_scales[c];
#pragma omp parallel
    {
      std::vector<std::array<Group, kLanes>> groups(in_features / kGroupSize);
      std::vector<Floats> steps(groups.size());
#pragma omp for schedule(dynamic, kGroupVectors)
      for (int first = 0; first < out_features; first += kLanes) quantize_rows(first, factors.data(), groups, steps);
    }
  }
  void run_on_gpu() const {}

  void compute_input_scales() const {
#pragma omp parallel for schedule(static)
    for (int group = 0; group < in_features / kGroupSize; ++group) {
      Group squares{};
      for (int row = 0; row < out_features; ++row) {
        const Group values = load_group(weight + int64_t{row} * in_features, group);
        const float gain = output_gain != nullptr ? output_gain[row] : 1;
        IMPASTO_UNROLL
        for (int i = 0; i < kGroupVectors; ++i) squares[i] += (gain * values[i]) * (gain * values[i]);
      }
      for (int i = 0, c = group * kGroupSize; i < kGroupVectors; ++i, c += kLanes)
        (sqrt(squares[i]) * (input_gain != nullptr ? abs(Floats::load(input_gain, c)) : 1)).store(input_scales, c);
    }
    constexpr float kMinRelativeNorm = 1e-3F;
    const std::span norms(input_scales, in_features);
    const float mean_norm = std::accumulate(norms.begin(), norms.end(), 0.0F) / in_features;
    for (float& norm : norms) norm = std::sqrt(max_value(norm / mean_norm, kMinRelativeNorm));
  }

  [[gnu::flatten]] void quantize_rows(int first, const float* factors, std::span<std::array<Group, kLanes>> groups,
                                      std::span<Floats> steps) const {
    constexpr float kMaxMultiplier = 32766;
    VecArray<kLanes> shifts;
    for (int row = 0; row < kLanes; ++row) {
      shifts[row] = 0;
      for (int c = 0; c < in_features; c += kLanes) {
        const Floats value = Floats::load(weight, int64_t{first + row} * in_features + c);
        if (input_bias != nullptr) shifts[row] += value * Floats::load(input_bias, c);
        groups[c / kGroupSize][row][c % kGroupSize / kLanes] = value * Floats::load(factors, c);
      }
    }
    Floats scale = 0;
    for (size_t group = 0; group < groups.size(); ++group) {
      steps[group] = compute_steps<true>(groups[group].data());
      scale = maximum(scale, steps[group] * (1 / kMaxMultiplier));
    }
    WeightBlock* block = blocks + first / kGroupSize * groups.size() * kGroupVectors + first % kGroupSize / kLanes;
    for (size_t group = 0; group < groups.size(); ++group, block += kGroupVectors) {
      const Floats shifted = steps[group] / scale + 0.51F + kRounder;  // Rounds up, so that the limits still hold.
      block->multipliers = (reinterpret_bits<Words>(shifted) & 0x7FFF) * 0x10001;
      pack_block(groups[group], 1 / ((shifted - kRounder) * scale), *block);
    }
    const Floats gain = output_gain != nullptr ? Floats::load(output_gain, first) : 1;
    (gain * scale).store(scales, first);
    (gain * (Floats::load(bias, first) + sum_lanes(shifts.data()))).store(folded_bias, first);
  }

  static void pack_block(const std::array<Group, kLanes>& rows, const Floats& factors, WeightBlock& block) {
    PackedGroup packed[kLanes];
    for (int row = 0; row < kLanes; ++row) packed[row] = pack_group(rows[row], factors.get_lane(row));
    std::array<Sums, 1> sums{};
    for (int first = 0; first < kGroupWords; first += kLanes) {
      const VecArray<kLanes> words = load_transposed(reinterpret_cast<const float*>(packed) + first, kGroupWords);
      for (int i = 0; i < kLanes; ++i) {
        block.words[first + i] = reinterpret_bits<Words>(words[i]);
        add_byte_products(sums, kZeroPoints - Words{}, {block.words[first + i]});
      }
    }
    block.initial_sums = -sums[0];
  }

  const float *weight, *bias, *input_gain, *input_bias, *output_gain;
  int out_features, in_features;
  WeightBlock* blocks;
  float *scales, *folded_bias, *input_scales;
};

}  // namespace
}  // namespace cpu

QuantizedWeights quantize_weights(const LinearParameters& parameters) {
  const auto& [weight, bias, input_gain, input_bias, output_gain] = parameters;
  require(supports_quantization(), "quantize_weights: this build needs a processor with AVX-512 VNNI");
  require(weight && bias, "quantize_weights: weight or bias is undefined");
  require(weight.device() == Device::cpu && weight.shape().rank() == 2 && weight.element_count() > 0 &&
              weight.size(0) % cpu::kGroupSize == 0 && weight.size(1) % cpu::kGroupSize == 0,
          "quantize_weights: expected a CPU matrix whose sizes are positive multiples of {}, got {}", cpu::kGroupSize,
          to_string(weight));
  const int out_features = weight.size(0), in_features = weight.size(1);
  const auto get_vector = [](const Tensor& vector, int size) {
    if (vector && (vector.device() != Device::cpu || vector.shape() != Shape{size}))
      fail("quantize_weights: expected a CPU vector of {} elements, got {}", size, to_string(vector));
    return vector.data<float>();
  };
  const Shape block_shape{out_features / cpu::kLanes, in_features / cpu::kGroupSize, int{sizeof(cpu::WeightBlock)}};
  QuantizedWeights result{Tensor::empty(block_shape, DType::u8, Device::cpu), weight.new_empty({out_features}),
                          weight.new_empty({out_features}), weight.new_empty({in_features})};
  launch(
      memory_bound_launch_info("quantize_weights", weight, 1.25), Device::cpu,
      cpu::QuantizeWeights{weight.data<float>(), get_vector(bias, out_features), get_vector(input_gain, in_features),
                           get_vector(input_bias, in_features), get_vector(output_gain, out_features), out_features,
                           in_features, static_cast<cpu::WeightBlock*>(result.blocks.data_ptr()),
                           result.scales.data<float>(), result.bias.data<float>(), result.input_scales.data<float>()});
  return result;
}

}  // namespace impasto::kernels
