#pragma once

#include "pipelines/analysis/knn.h"

namespace impasto {

/// The nearest neighbors of each point by cosine. They are searched within strided blocks of a fixed size, so that the
/// time is linear in the number of points.
class NeighborVote {
 public:
  explicit NeighborVote(const Matrix& points);

  /// Returns the mean of each point's neighbors' rows of `probabilities`, or zeros if there are too few points.
  Matrix compute_votes(const Matrix& probabilities) const;

 private:
  std::vector<KnnGraph> blocks_;
};

}  // namespace impasto
