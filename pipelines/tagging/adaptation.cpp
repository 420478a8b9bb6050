// Expectation-maximization of a Gaussian mixture with a shared covariance, with the terms and photos as its prior.
#include "pipelines/tagging/adaptation.h"

#include <Eigen/Cholesky>

#include "autograd/ops.h"
#include "pipelines/tagging/class_balancer.h"
#include "pipelines/tagging/logistic_residual.h"
#include "pipelines/tagging/neighbor_vote.h"

namespace impasto {
namespace {

using Column = Eigen::VectorXf;

/// A cluster's mean is shrunk toward the center of the art, as if it had this many more images there.
constexpr float kMeanPriorCount = 5;

/// Runs on oneDNN and all threads.
Matrix multiply_matrices(const Matrix& a, const Matrix& b, const MatmulOptions& options = {}) {
  if (a.size() == 0) return Matrix::Zero(options.transpose_a ? a.cols() : a.rows(), b.cols());
  return as_matrix(matmul(to_tensor(a), to_tensor(b), options).value());
}

/// Returns the sum of the outer products of the rows of `a` and `b`.
Matrix sum_outer_products(const Matrix& a, const Matrix& b) { return multiply_matrices(a, b, {.transpose_a = true}); }
Column dot_rows(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).rowwise().sum(); }
Matrix scale_rows(const Matrix& rows, const Column& factors) { return rows.array().colwise() * factors.array(); }
Matrix softmax_rows(const Matrix& logits) { return as_matrix(softmax(to_tensor(logits)).value()); }
/// An image with several tags is shared among their classes.
Matrix to_memberships(const Matrix& tags) { return scale_rows(tags, tags.rowwise().sum().cwiseMax(1).cwiseInverse()); }

Row compute_mean(const Matrix& rows) { return rows.colwise().sum() / std::max<Eigen::Index>(rows.rows(), 1); }

/// Appends a column for the images that have none of the classes.
Matrix append_background(const Matrix& memberships) {
  Matrix extended(memberships.rows(), memberships.cols() + 1);
  extended << memberships, (1 - memberships.rowwise().sum().array()).max(0).matrix();
  return extended;
}

/// Stores weight (x - center) + bias as a layer on x.
void set_layer(const Tensor& layer_weight, const Tensor& layer_bias, const Matrix& weight, const Row& center,
               const Column& bias) {
  as_matrix(layer_weight) = weight;
  as_matrix(layer_bias) = bias - weight.lazyProduct(center.transpose());
}

/// The classes' clusters, and in the last row that of the background.
struct Clusters {
  Clusters(const Matrix& points, const Matrix& memberships) {
    const Matrix extended = append_background(memberships);
    counts = extended.colwise().sum();
    means = scale_rows(sum_outer_products(extended, points), (counts.array() + 1e-9F).inverse());
  }

  /// Returns the weight of each mean against a prior of `prior_count` images.
  Column get_reliability(float prior_count) const { return counts.array() / (counts.array() + prior_count); }

  Column counts;
  Matrix means;
};

/// Both are {artwork_count, class_count}.
struct Posterior {
  Matrix choices;      ///< The probability of each class, given that the artwork has exactly one.
  Matrix memberships;  ///< The probability of each class, rather than another or none.
};

class Adaptation {
 public:
  Adaptation(const TaggingHead& head, const AdaptationData& data, const TaggingConfig& config, Observer& observer);
  TaggingHead run();

 private:
  void measure_photos();
  void update_precision(const Matrix& art_scatter);
  void update_labeled_layers();
  void add_residual(const LabeledImages& images, const Row& center, const LogisticResidualOptions& options);
  Posterior compute_posterior(const NeighborVote* neighbors) const;
  void update_clusters(const Matrix& memberships, const Column& support, const Column& biases);
  void refine();

  const AdaptationData& data_;
  const TaggingConfig& config_;
  Observer& observer_;
  int class_count_, width_;
  TaggingHead head_;
  TaggingHead::Parameters parameters_;  ///< Shares the storage of head_'s.
  Matrix ensemble_weight_;
  LogisticResidual residual_;

  Tensor unlabeled_art_;
  Row art_mean_;
  Matrix art_, art_scatter_;  ///< Centered on art_mean_. The unlabeled images come first.
  Row photo_center_;
  Matrix photo_offsets_, photo_scatter_;  ///< The class means relative to photo_center_, and the scatter around them.
  Column photo_reliability_;
  float isotropic_variance_ = 0;

  Row center_;  ///< The point of the art's domain that corresponds to photo_center_.
  Matrix precision_;
};

Adaptation::Adaptation(const TaggingHead& head, const AdaptationData& data, const TaggingConfig& config,
                       Observer& observer)
    : data_(data),
      config_(config),
      observer_(observer),
      class_count_(head.class_count()),
      width_(head.width()),
      head_(head),
      ensemble_weight_(as_matrix(head.parameters().class_weight)),
      residual_{Matrix::Zero(class_count_, width_), Matrix::Zero(class_count_, width_)},
      art_(data.unlabeled_art.rows() + data.corrections.size(), width_) {
  visit_head_parameters([](const char*, Tensor& copy, const Tensor& tensor) { copy = tensor.clone(); }, parameters_,
                        head.parameters());
  head_ = {parameters_, head.is_multi_label()};
  if (data.unlabeled_art.size() > 0) unlabeled_art_ = to_tensor(data.unlabeled_art);
  art_.topRows(data.unlabeled_art.rows()) = data.unlabeled_art;
  art_.bottomRows(data.corrections.size()) = data.corrections.embeddings;
  art_mean_ = compute_mean(art_);
  art_.rowwise() -= art_mean_;
  art_scatter_ = sum_outer_products(art_, art_);
  measure_photos();

  constexpr float kVariancePriorCount = 10;
  const Matrix& photos = data.photos.embeddings;
  const float photo_variance = compute_mean((photos.rowwise() - compute_mean(photos)).cwiseAbs2()).sum();
  isotropic_variance_ = (art_scatter_.trace() + kVariancePriorCount * photo_variance + 1e-6F) /
                        (art_.rows() + kVariancePriorCount) / width_;
}

void Adaptation::measure_photos() {
  const LabeledImages& photos = data_.photos;
  const Matrix memberships = to_memberships(photos.tags);
  const Clusters clusters(photos.embeddings, memberships);
  const Column is_present = (clusters.counts.array() > 0.01F).cast<float>();
  photo_center_ = scale_rows(clusters.means, is_present).colwise().sum() / std::max(is_present.sum(), 1.0F);
  center_ = photos.size() > 0 ? photo_center_ : art_mean_;
  photo_offsets_ = scale_rows(clusters.means.rowwise() - photo_center_, is_present);
  photo_reliability_ = clusters.get_reliability(1).head(class_count_);
  const Matrix residuals = photos.embeddings - multiply_matrices(append_background(memberships), clusters.means);
  photo_scatter_ = sum_outer_products(residuals, residuals);
}

/// The covariance is mostly isotropic. What remains of the estimate discounts the few directions, such as style, in
/// which images of one class differ much.
void Adaptation::update_precision(const Matrix& art_scatter) {
  constexpr float kScatterWeight = 0.2F, kPriorCount = 100;
  Matrix covariance =
      (art_scatter + photo_scatter_) * kScatterWeight / (art_.rows() + data_.photos.size() + kPriorCount);
  covariance.diagonal().array() += isotropic_variance_;
  precision_ = covariance.llt().solve(Matrix::Identity(width_, width_));
}

/// Sets the layers that hold the photos' class means and the logistic residuals.
void Adaptation::update_labeled_layers() {
  // The photos take over where the names fail.
  constexpr float kNamedScale = 0.03F, kNamelessScale = 0.1F, kPresenceScale = 4, kPresenceThreshold = 0.25F;
  const Matrix offsets = photo_offsets_.topRows(class_count_), directions = multiply_matrices(offsets, precision_);
  const Column squared_norms = dot_rows(directions, offsets);
  const Column has_direction = (squared_norms.array() > 1e-6F).cast<float>();
  const Column inverse_norms = has_direction.array() / (squared_norms.array() + 1e-6F).sqrt();
  // Equal norms need no bias, which would not carry over to a domain where the classes are closer together.
  const float mean_norm = std::sqrt(squared_norms.sum() / std::max(has_direction.sum(), 1.0F));
  const float scale = config_.photo_weight * std::lerp(kNamelessScale, kNamedScale, data_.name_weights.mean());
  const Matrix photo_weight =
      scale_rows(directions, scale * mean_norm * inverse_norms.cwiseProduct(photo_reliability_));
  set_layer(parameters_.class_weight, parameters_.class_bias, photo_weight + residual_.class_weight, center_,
            Column::Zero(class_count_));
  as_matrix(parameters_.class_weight) += ensemble_weight_;

  const Column presence_scales = kPresenceScale * has_direction.array() * (1 - data_.name_weights.array());
  set_layer(parameters_.presence_weight, parameters_.presence_bias,
            scale_rows(directions, presence_scales.cwiseProduct(inverse_norms.cwiseAbs2())) + residual_.presence_weight,
            center_, -kPresenceThreshold * presence_scales);
}

void Adaptation::add_residual(const LabeledImages& images, const Row& center, const LogisticResidualOptions& options) {
  if (images.size() == 0) return;
  const LogisticResidual residual = fit_logistic_residual(head_, images, center, precision_, options, observer_);
  residual_.class_weight += as_matrix(parameters_.temperature)(0, 0) * residual.class_weight;
  residual_.presence_weight += residual.presence_weight;
  update_labeled_layers();
}

/// The E-step. The votes of `neighbors`, if any, let a cluster follow a shape that is not Gaussian.
Posterior Adaptation::compute_posterior(const NeighborVote* neighbors) const {
  Posterior posterior{Matrix(art_.rows(), class_count_)};
  posterior.choices.bottomRows(data_.corrections.size()) = to_memberships(data_.corrections.tags);
  posterior.memberships = posterior.choices;
  if (!unlabeled_art_) return posterior;

  const int row_count = unlabeled_art_.size(0);
  const TaggingHead::Output output = TaggingHead(parameters_, false)(unlabeled_art_);
  posterior.choices.topRows(row_count) = softmax_rows(as_matrix(output.logits));
  if (neighbors != nullptr) {
    constexpr float kVoteScale = 6;
    const Matrix votes = neighbors->compute_votes(posterior.choices).topRows(row_count);
    posterior.choices.topRows(row_count) = softmax_rows(as_matrix(output.logits) + kVoteScale * votes);
  }
  posterior.memberships.topRows(row_count) =
      posterior.choices.topRows(row_count).cwiseProduct(as_matrix(sigmoid(output.presence_logits).value()));
  return posterior;
}

/// The M-step.
void Adaptation::update_clusters(const Matrix& memberships, const Column& support, const Column& biases) {
  const Clusters clusters(art_, memberships);
  const Column reliability = clusters.get_reliability(kMeanPriorCount);
  // The background stays in the scatter, since it is no tight cluster.
  const Matrix class_means = clusters.means.topRows(class_count_);
  const Column class_counts = clusters.counts.head(class_count_);
  update_precision(art_scatter_ - sum_outer_products(scale_rows(class_means, class_counts.cwiseProduct(
                                                                                 reliability.head(class_count_))),
                                                     class_means));

  // The mean of the art would be that of its most frequent class. So each cluster counts once, less its class's offset.
  constexpr float kOffsetTransfer = 0.6F;
  const Row shift =
      scale_rows(clusters.means - kOffsetTransfer * photo_offsets_, reliability).colwise().sum() / reliability.sum();
  center_ = art_mean_ + shift;
  update_labeled_layers();

  constexpr float kClusterScale = 0.25F;
  const Matrix means = scale_rows(clusters.means.rowwise() - shift, reliability);
  const Matrix directions = multiply_matrices(means, precision_);
  set_layer(parameters_.cluster_weight, parameters_.cluster_bias, kClusterScale * directions.topRows(class_count_),
            center_, biases - kClusterScale / 2 * dot_rows(directions, means).head(class_count_));
  as_matrix(parameters_.support) = support;

  // The position on the line from the background's mean, at 0, to the class's, at 1.
  constexpr float kProximityScale = 8, kProximityThreshold = 0.4F;
  const Matrix offsets = means.topRows(class_count_).rowwise() - means.row(class_count_);
  const Matrix axes = directions.topRows(class_count_).rowwise() - directions.row(class_count_);
  const Column scales = kProximityScale * support;
  set_layer(parameters_.proximity_weight, parameters_.proximity_bias,
            scale_rows(axes, scales.array() / (dot_rows(axes, offsets).array() + 1e-3F)),
            center_ + means.row(class_count_), -kProximityThreshold * scales);
}

void Adaptation::refine() {
  const Posterior prior = compute_posterior(nullptr);
  // A class that the art lacks still attracts a few images, but not ones that the prior is sure of.
  const auto compute_support = [&](const Matrix& memberships) -> Column {
    constexpr float kHalfSupportCount = 6;
    const Column sure_counts = memberships.cwiseProduct(prior.memberships).colwise().sum();
    return 1 / (1 + (kHalfSupportCount / (sure_counts.array() + 1e-3F)).cube());
  };
  const NeighborVote neighbors(art_);
  ClassBalancer balancer(prior.memberships, prior.choices, compute_support(prior.memberships), config_.name_bias);
  float supported_fraction = 0;
  for (int round = 0; round < config_.refinement_rounds; ++round) {
    const Matrix memberships = compute_posterior(&neighbors).memberships;
    const Column counts = memberships.colwise().sum(), support = compute_support(memberships);
    update_clusters(memberships, support, balancer.update_biases(counts, support));
    supported_fraction = support.dot(counts) / (counts.sum() + 1e-9F);
    observer_.progress("adapting to the art", round + 1, config_.refinement_rounds, "");
  }
  // The clusters were fitted to the head's own predictions, which makes their likelihoods overconfident.
  constexpr float kClusterTemperature = 4;
  as_matrix(parameters_.temperature)(0, 0) = std::lerp(1.0F, kClusterTemperature, supported_fraction);
}

TaggingHead Adaptation::run() {
  update_precision(art_scatter_);
  update_labeled_layers();
  if (config_.photo_weight > 0) add_residual(data_.photos, photo_center_, {.regularization = 0.1F, .min_error = 0.1F});
  if (config_.refinement_rounds > 0 && art_.rows() > 0) refine();
  add_residual(data_.corrections, center_, {.regularization = 0.05F});
  return head_;
}

}  // namespace

TaggingHead adapt_tagging_head(const TaggingHead& head, const AdaptationData& data, const TaggingConfig& config,
                               Observer& observer) {
  return Adaptation(head, data, config, observer).run();
}

}  // namespace impasto
