#pragma once

#include <vector>

#include "pipelines/analysis/matrix.h"

namespace impasto {

/// k-nearest-neighbor graph by dot product, without self-loops.
class KnnGraph {
 public:
  KnnGraph(const Matrix& embeddings, int neighbor_count);

  /// Returns, for each point, the mean of its neighbors' rows of `values`.
  Matrix average_neighbors(const Matrix& values) const;
  /// Label propagation: repeatedly mixes each row of `initial_labels` with the mean of its neighbors' current rows,
  /// which has the weight `neighbor_weight`.
  Matrix propagate_labels(const Matrix& initial_labels, float neighbor_weight = 0.7F) const;
  /// Returns the fraction of edges cut by `partition`, divided by the fraction expected for a random partition with the
  /// same sizes.
  float compute_cut_ratio(const Eigen::ArrayX<bool>& partition) const;

 private:
  std::vector<std::vector<int>> neighbors_;
};

}  // namespace impasto
