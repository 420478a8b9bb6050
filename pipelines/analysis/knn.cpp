#include "pipelines/analysis/knn.h"

#include <algorithm>
#include <numeric>

#include "base/parallel.h"

namespace impasto {

KnnGraph::KnnGraph(const Matrix& embeddings, int neighbor_count) : neighbors_(embeddings.rows()) {
  require(neighbor_count < embeddings.rows(), "KnnGraph: the point count {} must exceed neighbor_count {}",
          embeddings.rows(), neighbor_count);
  constexpr Eigen::Index kBlockSize = 256;  // Avoids materializing the full similarity matrix.
  parallel_for(ceil_div(embeddings.rows(), kBlockSize), [&](int64_t block) {
    const Eigen::Index first_row = block * kBlockSize;
    Matrix similarities =
        Matrix(embeddings.middleRows(first_row, std::min(kBlockSize, embeddings.rows() - first_row))) *
        embeddings.transpose();
    std::vector<int> candidates(embeddings.rows());
    for (Eigen::Index row = 0; row < similarities.rows(); ++row) {
      similarities(row, first_row + row) = -INFINITY;
      std::ranges::iota(candidates, 0);
      std::ranges::partial_sort(candidates, candidates.begin() + neighbor_count, std::greater(),
                                [&](int neighbor) { return similarities(row, neighbor); });
      neighbors_[first_row + row].assign(candidates.begin(), candidates.begin() + neighbor_count);
    }
  });
}

Matrix KnnGraph::average_neighbors(const Matrix& values) const {
  Matrix means = Matrix::Zero(values.rows(), values.cols());
  for (Eigen::Index point = 0; point < values.rows(); ++point) {
    for (const int neighbor : neighbors_[point]) means.row(point) += values.row(neighbor) / neighbors_[point].size();
  }
  return means;
}

Matrix KnnGraph::propagate_labels(const Matrix& initial_labels, float neighbor_weight) const {
  constexpr int kIterationCount = 10;
  Matrix soft_labels = initial_labels;
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    Matrix next = initial_labels;
    for (Eigen::Index point = 0; point < soft_labels.rows(); ++point) {
      const float edge_weight = neighbor_weight / static_cast<float>(neighbors_[point].size());
      for (const int neighbor : neighbors_[point])
        next.row(point) += edge_weight * (soft_labels.row(neighbor) - initial_labels.row(point));
    }
    soft_labels = std::move(next);
  }
  return soft_labels;
}

float KnnGraph::compute_cut_ratio(const Eigen::ArrayX<bool>& partition) const {
  float cut_weight = 0;
  for (Eigen::Index point = 0; point < partition.size(); ++point) {
    for (const int neighbor : neighbors_[point])
      cut_weight += partition[point] != partition[neighbor] ? 1.0F / neighbors_[point].size() : 0;
  }
  const auto subset_size = static_cast<float>(partition.count()), point_count = static_cast<float>(partition.size());
  return cut_weight / (2 * subset_size * (point_count - subset_size) / point_count);
}

}  // namespace impasto
