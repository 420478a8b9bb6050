#include "pipelines/search/unit_vectors.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.h"
#include "base/parallel.h"

namespace impasto {

UnitVector::UnitVector(std::span<const float> embedding) {
  double square_sum = 0;
  for (const double value : embedding) square_sum += value * value;
  require(std::isfinite(square_sum), "an embedding is not finite; the transformer's weights may be corrupt");
  norm = static_cast<float>(std::sqrt(square_sum));
  const double scale = square_sum > 0 ? kUnitVectorScale / std::sqrt(square_sum) : 0;
  values.reserve(embedding.size());
  for (const float value : embedding) values.push_back(static_cast<int16_t>(std::lround(value * scale)));
}

float compute_cosine(UnitVectorView a, UnitVectorView b) {
  return std::clamp(static_cast<float>(compute_dot_product(a, b)) / kUnitVectorScale / kUnitVectorScale, -1.0F, 1.0F);
}

std::vector<ScoredRow> find_nearest_rows(const UnitVectorMatrix& matrix, UnitVectorView query, size_t count) {
  require(query.size() == matrix.width, "the query's embedding has {} values, but the index's have {}", query.size(),
          matrix.width);
  constexpr size_t kBlockSize = 8192;
  std::vector<int32_t> products(matrix.row_count);
  parallel_for(static_cast<int64_t>((matrix.row_count + kBlockSize - 1) / kBlockSize), [&](int64_t block) {
    const size_t first = block * kBlockSize, end = std::min(first + kBlockSize, matrix.row_count);
    for (size_t row = first; row < end; ++row) products[row] = compute_dot_product(matrix[row], query);
  });
  std::vector<size_t> rows(std::min(count, matrix.row_count));
  const auto is_better = [&](size_t a, size_t b) { return std::tie(products[b], a) < std::tie(products[a], b); };
  std::ranges::partial_sort_copy(std::views::iota(size_t{0}, matrix.row_count), rows, is_better);
  std::vector<ScoredRow> nearest;
  nearest.reserve(rows.size());
  for (const size_t row : rows) nearest.push_back({row, compute_cosine(matrix[row], query)});
  return nearest;
}

}  // namespace impasto
