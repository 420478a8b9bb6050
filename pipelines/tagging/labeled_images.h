#pragma once

#include <vector>

#include "pipelines/analysis/matrix.h"

namespace impasto {

struct LabeledImages {
  Matrix embeddings;  ///< {image_count, width}, L2-normalized.
  Matrix tags;        ///< {image_count, class_count}: 1 where an image has a class, and 0 elsewhere.

  Eigen::Index size() const { return embeddings.rows(); }
};

}  // namespace impasto
