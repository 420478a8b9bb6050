// Embeddings as unit vectors in 16-bit fixed point. By the Cauchy-Schwarz inequality, no partial sum of a dot product
// overflows 32 bits, so products are exact, and the same on every processor.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace impasto {

inline constexpr int kUnitVectorScale = 32767;

using UnitVectorView = std::span<const int16_t>;

struct UnitVector {
  /// Throws unless `embedding` is finite. A zero vector stays zero.
  explicit UnitVector(std::span<const float> embedding);

  std::vector<int16_t> values;
  float norm;  ///< Of the embedding.
};

/// The loop compiles to 16-bit multiply-add instructions. The sum is unsigned so that corrupt input wraps around.
inline int32_t compute_dot_product(UnitVectorView a, UnitVectorView b) {
  uint32_t sum = 0;
  for (size_t index = 0; index < a.size(); ++index) sum += static_cast<uint32_t>(a[index] * b[index]);
  return static_cast<int32_t>(sum);
}

float compute_cosine(UnitVectorView a, UnitVectorView b);

/// A row-major matrix of unit vectors.
struct UnitVectorMatrix {
  UnitVectorView operator[](size_t row) const { return {values + row * width, width}; }

  const int16_t* values;
  size_t row_count, width;
};

struct ScoredRow {
  size_t row;
  float cosine;
};

/// Returns the `count` rows that are most similar to `query`, best first. Ties are in row order.
std::vector<ScoredRow> find_nearest_rows(const UnitVectorMatrix& matrix, UnitVectorView query, size_t count);

}  // namespace impasto
