#include "pipelines/tagging/logistic_residual.h"

#include "autograd/ops.h"

namespace impasto {
namespace {

/// `logits` has a head's logits followed by its presence logits. Returns the targets minus the probabilities, which is
/// the negative gradient of their cross-entropies, with zeros where `tags` sets no target.
Row compute_errors(const Row& logits, const Row& tags, bool is_multi_label) {
  const Eigen::Index class_count = tags.size();
  const float tag_count = tags.sum();
  const Row exponentials = (logits.head(class_count).array() - logits.head(class_count).maxCoeff()).exp();
  Row errors = Row::Zero(2 * class_count);
  if (tag_count > 0) errors.head(class_count) = tags / tag_count - exponentials / exponentials.sum();
  errors.tail(class_count) = tags.array() - 1 / (1 + (-logits.tail(class_count).array()).min(80).exp());
  if (!is_multi_label && tag_count > 0) errors.tail(class_count).array() *= tags.array();
  return errors;
}

}  // namespace

LogisticResidual fit_logistic_residual(const TaggingHead& head, const LabeledImages& images, const Row& center,
                                       const Matrix& precision, const LogisticResidualOptions& options,
                                       Observer& observer) {
  const int class_count = head.class_count();
  Matrix weight = Matrix::Zero(2 * class_count, head.width());
  const TaggingHead::Output output = head(to_tensor(images.embeddings));
  const auto compute_row_errors = [&](int row, const Row& residual) {
    Row logits(2 * class_count);
    logits << as_matrix(output.logits).row(row), as_matrix(output.presence_logits).row(row);
    return compute_errors(logits + residual, images.tags.row(row), head.is_multi_label());
  };
  std::vector<int> rows;
  for (int row = 0; row < images.size(); ++row) {
    const Row errors = compute_row_errors(row, Row::Zero(2 * class_count));
    if (errors.cwiseAbs().maxCoeff() >= options.min_error) rows.push_back(row);
  }
  if (rows.empty()) return {weight.topRows(class_count), weight.bottomRows(class_count)};

  const Matrix points = images.embeddings(rows, Eigen::all).rowwise() - center;
  Matrix directions = as_matrix(linear(to_tensor(points), to_tensor(precision)).value());
  Eigen::VectorXf squared_norms = points.cwiseProduct(directions).rowwise().sum();
  const float scale = 1 / (squared_norms.mean() + 1e-6F);
  directions *= scale;
  squared_norms *= scale;

  // Dual coordinate ascent: at the optimum, the weights are the sum of duals x directions, and regularization x duals
  // equals the errors. It needs no learning rate, since the losses' curvature is at most 1/2.
  constexpr int kEpochCount = 10;
  constexpr float kMinStep = 1e-3F;  // Skips most of the updates when there are many classes.
  Matrix duals = Matrix::Zero(points.rows(), 2 * class_count);
  for (int epoch = 0; epoch < kEpochCount; ++epoch) {
    for (int index = 0; index < points.rows(); ++index) {
      const Row errors = compute_row_errors(rows[index], weight.lazyProduct(points.row(index).transpose()).transpose());
      const Row steps =
          (errors - options.regularization * duals.row(index)) / (options.regularization + squared_norms[index] / 2);
      for (const int output_index : nonzero_indices(steps.array().abs() >= kMinStep)) {
        duals(index, output_index) += steps[output_index];
        weight.row(output_index) += steps[output_index] * directions.row(index);
      }
    }
    observer.progress("fitting the labeled images", epoch + 1, kEpochCount, "");
  }
  return {weight.topRows(class_count), weight.bottomRows(class_count)};
}

}  // namespace impasto
