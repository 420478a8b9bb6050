// The arithmetic of a TaggingHead, written once for Variable and for the values of an ONNX graph.
#pragma once

namespace impasto {

/// A term is a word of the vocabulary, or a class name. Each weight has a row for each output, and applies to the
/// L2-normalized embedding.
template <class Value>
struct HeadParameters {
  Value term_weight;                       ///< {term_count, width}: the terms' zero-shot logits.
  Value class_terms, rival_terms;          ///< {class_count, term_count}: the terms for and against each class.
  Value class_weight, class_bias;          ///< What the prompt ensemble and labeled images add to the logits.
  Value cluster_weight, cluster_bias;      ///< The log-likelihood of each class's cluster in the art.
  Value support;                           ///< {class_count}: from 0, if the art lacks a class, to 1.
  Value temperature;                       ///< {1}
  Value presence_weight, presence_bias;    ///< What labeled images add to the presence logits.
  Value proximity_weight, proximity_bias;  ///< What the clusters add to them, before clamping.
};

/// Each is {batch_size, class_count}.
template <class Value>
struct HeadScores {
  Value logits, presence_logits, confidences;
};

template <class Value>
HeadScores<Value> compute_head_scores(const HeadParameters<Value>& head, bool is_multi_label, const Value& embeddings) {
  constexpr float kMinProbability = 1e-30F;  // Keeps logarithms finite.
  constexpr float kMinProximity = -1, kMaxProximity = 3;
  constexpr float kMultiLabelCompetition = 0.5F;

  const Value x = l2_normalize(embeddings);
  const Value terms = softmax(linear(x, head.term_weight));
  const Value term_logits = log(linear(terms, head.class_terms) + kMinProbability);
  const Value prior_logits = term_logits + linear(x, head.class_weight, head.class_bias);

  // The clusters count relative to the most probable one, so they only choose among the classes that the art has. That
  // cluster's class keeps its prior logit, and gains nothing over a class that the art lacks.
  const Value clusters = linear(x, head.cluster_weight, head.cluster_bias);
  const Value posterior = softmax(prior_logits + clusters + log(head.support + kMinProbability));
  const Value logits =
      (prior_logits + head.support * (clusters - sum(posterior * clusters, -1, true))) / head.temperature;

  const Value presence = term_logits - log(linear(terms, head.rival_terms) + kMinProbability) +
                         linear(x, head.presence_weight, head.presence_bias) +
                         clamp(linear(x, head.proximity_weight, head.proximity_bias), kMinProximity, kMaxProximity);
  if (!is_multi_label) return {logits, presence, softmax(logits) * sigmoid(presence)};
  const Value discounted = presence + log_softmax(logits) * kMultiLabelCompetition;
  return {logits, discounted, sigmoid(discounted)};
}

/// Calls visit(state dict key, the same member of each of `heads`...) for each member.
template <class Visitor, class... Heads>
void visit_head_parameters(const Visitor& visit, Heads&... heads) {
  visit("tagging.term_weight", heads.term_weight...);
  visit("tagging.class_terms", heads.class_terms...);
  visit("tagging.rival_terms", heads.rival_terms...);
  visit("tagging.class_weight", heads.class_weight...);
  visit("tagging.class_bias", heads.class_bias...);
  visit("tagging.cluster_weight", heads.cluster_weight...);
  visit("tagging.cluster_bias", heads.cluster_bias...);
  visit("tagging.support", heads.support...);
  visit("tagging.temperature", heads.temperature...);
  visit("tagging.presence_weight", heads.presence_weight...);
  visit("tagging.presence_bias", heads.presence_bias...);
  visit("tagging.proximity_weight", heads.proximity_weight...);
  visit("tagging.proximity_bias", heads.proximity_bias...);
}

}  // namespace impasto
