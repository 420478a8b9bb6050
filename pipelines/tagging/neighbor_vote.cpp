#include "pipelines/tagging/neighbor_vote.h"

namespace impasto {

NeighborVote::NeighborVote(const Matrix& points) {
  constexpr int kNeighborCount = 5, kMaxBlockSize = 4096;
  if (points.rows() <= 2 * kNeighborCount) return;
  const Eigen::Index block_count = ceil_div(points.rows(), kMaxBlockSize);
  for (Eigen::Index first = 0; first < block_count; ++first) {
    Matrix block = points(Eigen::seq(first, points.rows() - 1, block_count), Eigen::all);
    for (auto row : block.rowwise()) row.normalize();
    blocks_.emplace_back(block, kNeighborCount);
  }
}

Matrix NeighborVote::compute_votes(const Matrix& probabilities) const {
  Matrix votes = Matrix::Zero(probabilities.rows(), probabilities.cols());
  for (Eigen::Index first = 0; first < std::ssize(blocks_); ++first) {
    const auto rows = Eigen::seq(first, probabilities.rows() - 1, std::ssize(blocks_));
    votes(rows, Eigen::all) = blocks_[first].average_neighbors(probabilities(rows, Eigen::all));
  }
  return votes;
}

}  // namespace impasto
