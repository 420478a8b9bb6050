#include "pipelines/tagging/class_balancer.h"

#include <algorithm>

namespace impasto {
namespace {

/// Returns the log sizes, relative to their mean over the classes that the art has.
Eigen::VectorXf compute_deviations(const Eigen::VectorXf& counts, const Eigen::VectorXf& support) {
  const Eigen::VectorXf log_counts = counts.array().log1p();
  return log_counts.array() - support.dot(log_counts) / (support.sum() + 1e-9F);
}

}  // namespace

ClassBalancer::ClassBalancer(const Matrix& memberships, const Matrix& choices, const Eigen::VectorXf& support,
                             float name_bias)
    : biases_(Eigen::VectorXf::Zero(support.size())) {
  // The derivative of a class's log size with respect to its bias.
  const float sensitivity = (memberships.array() * (1 - choices.array())).sum() / (memberships.sum() + 1e-9F);
  const float explained_deviation = name_bias * sensitivity;
  const Eigen::VectorXf deviations = compute_deviations(memberships.colwise().sum(), support);
  const float variance = deviations.cwiseAbs2().mean();  // Rare and absent classes are signs of true imbalance.
  fraction_ = std::min(1.0F, explained_deviation * explained_deviation / (variance + 1e-9F));
  target_deviations_ = (1 - fraction_) * deviations;
}

const Eigen::VectorXf& ClassBalancer::update_biases(const Eigen::VectorXf& counts, const Eigen::VectorXf& support) {
  constexpr float kStepSize = 3, kMaxBias = 6;
  biases_ -= kStepSize * fraction_ * (compute_deviations(counts, support) - target_deviations_).cwiseProduct(support);
  return biases_ = biases_.cwiseMax(-kMaxBias).cwiseMin(kMaxBias);
}

}  // namespace impasto
