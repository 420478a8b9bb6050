#include "pipelines/tagging/class_terms.h"

#include <algorithm>
#include <array>

#include "autograd/ops.h"
#include "pipelines/tagging/vocabulary.h"

namespace impasto {
namespace {

constexpr std::string_view kTermPrefix = "a picture of a ";
/// The forced choice uses the mean over these prompts. The vocabulary has one prompt a term, since it is large.
constexpr std::array<std::string_view, 5> kEnsemblePrefixes{"", "a photo of a ", "a painting of a ", "a cartoon of a ",
                                                            "a sketch of a "};
constexpr int kSubjectFacet = 0;
/// The prior of a term that competes with a class, relative to the class, which the user expects to find.
constexpr float kRivalWeight = 0.08F;
constexpr float kMinSynonymCosine = 0.97F;

Matrix embed_prompts(const TextEncoder& encoder, const std::vector<std::string>& prompts) {
  return as_matrix(encoder.embed(prompts)).rowwise().normalized();
}

class TermSelector {
 public:
  TermSelector(const std::vector<std::vector<std::string>>& phrases, const TextEncoder& encoder)
      : phrases_(phrases), encoder_(encoder), class_count_(static_cast<int>(phrases.size())) {
    embed_terms();
    names_ = narrower_ = described_ = Matrix::Zero(class_count_, terms_.rows());
    for (int label = 0; label < class_count_; ++label) mark_terms(label);
    name_weights_ = names_.rowwise().maxCoeff();
  }

  void weigh_names(const LabeledImages& examples);
  ClassTerms build(bool is_multi_label, const TaggingConfig& config) const;

 private:
  void embed_terms();
  void mark_terms(int label);
  Row get_facet_mask(int facet) const { return (term_facets_.array() == facet).cast<float>(); }
  Matrix compute_ensemble_offsets() const;
  std::vector<std::string> list_words(const Row& weights) const;

  const std::vector<std::vector<std::string>>& phrases_;
  const TextEncoder& encoder_;
  const Vocabulary& vocabulary_ = Vocabulary::get_built_in();
  int class_count_;

  // The vocabulary's terms, followed by the other names.
  std::vector<std::string> term_texts_;
  std::map<std::string, int> term_indices_;
  Matrix terms_;
  Eigen::RowVectorXi term_facets_;
  std::map<int, int> synonyms_;  ///< From a name's term to the vocabulary's.

  // {class_count, term_count}
  Matrix names_, narrower_;
  Matrix described_;  ///< The probability of a class given a term, from the examples.
  std::vector<int> class_facets_;
  Eigen::VectorXf name_weights_;
};

void TermSelector::embed_terms() {
  std::vector<std::string> prompts;
  const auto add_term = [&](const std::string& text) {
    if (!term_indices_.emplace(text, term_texts_.size()).second) return;
    term_texts_.push_back(text);
    prompts.push_back(std::string(kTermPrefix) + text);
  };
  for (const Vocabulary::Term& term : vocabulary_.terms()) add_term(term.text);
  for (const auto& names : phrases_) std::ranges::for_each(names, add_term);
  terms_ = embed_prompts(encoder_, prompts);

  // A name has the facet of its narrower terms, or else of the most similar term.
  const int known_count = static_cast<int>(vocabulary_.terms().size());
  const Tensor cosines = linear(to_tensor(terms_), to_tensor(terms_.topRows(known_count))).value();
  term_facets_.resize(terms_.rows());
  for (int index = 0; index < terms_.rows(); ++index) {
    int nearest = index;
    if (index >= known_count) {
      if (as_matrix(cosines).row(index).maxCoeff(&nearest) >= kMinSynonymCosine) synonyms_.emplace(index, nearest);
      const std::set<int> narrower = vocabulary_.find_narrower_terms(term_texts_[index]);
      if (!narrower.empty()) nearest = *narrower.begin();
    }
    term_facets_[index] = vocabulary_.terms()[nearest].facet;
  }
}

void TermSelector::mark_terms(int label) {
  const std::vector<std::string>& phrases = phrases_[label];
  class_facets_.push_back(phrases.empty() ? kSubjectFacet : term_facets_[term_indices_.at(phrases.front())]);
  for (const std::string& phrase : phrases) {
    const int term = term_indices_.at(phrase);
    names_(label, term) = 1;
    for (const int narrower : vocabulary_.find_narrower_terms(phrase)) narrower_(label, narrower) = 1;
    if (const auto synonym = synonyms_.find(term); synonym != synonyms_.end()) narrower_(label, synonym->second) = 1;
  }
  narrower_.row(label).array() *= 1 - names_.row(label).array();
}

void TermSelector::weigh_names(const LabeledImages& examples) {
  if (examples.size() == 0) return;
  constexpr float kNamePrior = 20;  // Relative to a term of no class.
  constexpr float kMinAgreement = 0.1F, kFullAgreement = 0.4F, kPriorCount = 0.5F;
  const Matrix members = names_ + narrower_;
  const Row priors = 1 + (kNamePrior - 1) * members.colwise().maxCoeff().array();
  const Tensor posteriors =
      softmax(linear(to_tensor(examples.embeddings), to_tensor(encoder_.logit_scale * terms_))).value();

  Matrix frequencies = Matrix::Zero(class_count_, terms_.rows());
  for (int label = 0; label < class_count_; ++label) {
    const std::vector<int> rows = nonzero_indices(examples.tags.col(label).array() > 0);
    if (rows.empty()) continue;
    const Row own_facet = get_facet_mask(class_facets_[label]), subject_facet = get_facet_mask(kSubjectFacet);
    float agreement = 0;
    for (const int row : rows) {
      Row posterior = (as_matrix(posteriors).row(row).array() + 1e-30F) * priors.array();
      // The image's other tags do not contradict this one.
      for (const int other : nonzero_indices(examples.tags.row(row).array() > 0)) {
        posterior.array() *= 1 - 0.999F * (members.row(other) - members.row(label)).array().max(0);
      }
      agreement += posterior.dot(members.row(label)) / posterior.dot(own_facet.cwiseMax(members.row(label)));
      frequencies.row(label) += posterior.cwiseProduct(subject_facet) / posterior.dot(subject_facet) / rows.size();
    }
    agreement = (agreement + kPriorCount * kFullAgreement) / (rows.size() + kPriorCount);
    name_weights_[label] *= std::clamp((agreement - kMinAgreement) / (kFullAgreement - kMinAgreement), 0.0F, 1.0F);
  }
  constexpr float kBackgroundFrequency = 0.1F;  // A term that few examples match remains mostly background.
  described_ = frequencies.array().rowwise() / (frequencies.colwise().sum().array() + kBackgroundFrequency);
  described_.array().colwise() *= 1 - name_weights_.array();
}

/// Returns the weights that change the logit of each class's first name to that of its prompt ensemble.
Matrix TermSelector::compute_ensemble_offsets() const {
  const std::vector<int> labels = nonzero_indices(name_weights_.array() > 0);
  Matrix offsets = Matrix::Zero(class_count_, terms_.cols());
  if (labels.size() < 2) return offsets;
  std::vector<std::string> prompts;
  for (const int label : labels) {
    for (const std::string_view prefix : kEnsemblePrefixes) prompts.push_back(std::string(prefix) + phrases_[label][0]);
  }
  const Matrix embeddings = embed_prompts(encoder_, prompts);
  for (size_t index = 0; index < labels.size(); ++index) {
    const Row mean = embeddings.middleRows(index * kEnsemblePrefixes.size(), kEnsemblePrefixes.size()).colwise().sum();
    offsets.row(labels[index]) = mean.normalized() - terms_.row(term_indices_.at(phrases_[labels[index]][0]));
  }
  // What the prompts have in common must not favor the named classes over the others.
  offsets.rowwise() -= Row(offsets.colwise().sum() / labels.size());
  return encoder_.logit_scale * (offsets.array().colwise() * name_weights_.array());
}

std::vector<std::string> TermSelector::list_words(const Row& weights) const {
  std::vector<int> indices = nonzero_indices(weights.array() >= 0.5F);
  std::ranges::stable_sort(indices, std::greater(), [&](int index) { return weights[index]; });
  std::vector<std::string> words;
  words.reserve(indices.size());
  for (const int index : indices) words.push_back(term_texts_[index]);
  return words;
}

ClassTerms TermSelector::build(bool is_multi_label, const TaggingConfig& config) const {
  // A class with many terms would win by their number alone, so their weights shrink with it.
  constexpr float kSharedTermWeight = 0.2F, kMinTermWeight = 1e-9F;
  const Matrix narrower = config.narrower_weight > 0 ? narrower_ : Matrix::Zero(class_count_, terms_.rows());
  const Matrix members = ((names_ + narrower).array().colwise() * name_weights_.array()) + described_.array();
  const Row claims = members.colwise().sum();

  ClassTerms result{TaggingHead::make_parameters(class_count_, terms_.rows(), terms_.cols())};
  as_matrix(result.parameters.term_weight) = encoder_.logit_scale * terms_;
  as_matrix(result.parameters.class_weight) = compute_ensemble_offsets();
  for (int label = 0; label < class_count_; ++label) {
    // The forced choice prefers the class that has a term as its name to one that includes it: shark to fish.
    const Row sharing = 1 - (1 - kSharedTermWeight) * (claims - members.row(label)).array().min(1);
    const Row own = names_.row(label) / std::sqrt(std::max(names_.row(label).sum(), 1.0F));
    const Row included = narrower.row(label).cwiseProduct(sharing) * config.narrower_weight /
                         std::sqrt(std::max(narrower.row(label).sum(), 1.0F));
    const Row weights = (name_weights_[label] * (own + included) + described_.row(label)).array() + kMinTermWeight;
    as_matrix(result.parameters.class_terms).row(label) = weights;

    // A single-label head's classes already compete in its softmax.
    const Row unclaimed = (1 - (is_multi_label ? Row(members.row(label)) : claims).array()).max(0);
    const Row facet = get_facet_mask(name_weights_[label] < 0.5F ? kSubjectFacet : class_facets_[label]);
    as_matrix(result.parameters.rival_terms).row(label) = kRivalWeight * unclaimed.cwiseProduct(facet);
    result.classes.push_back(
        {name_weights_[label], list_words(members.row(label) + name_weights_[label] * names_.row(label))});
  }
  return result;
}

}  // namespace

ClassTerms select_class_terms(const std::vector<std::vector<std::string>>& phrases, const TextEncoder& encoder,
                              const LabeledImages& examples, bool is_multi_label, const TaggingConfig& config) {
  TermSelector selector(phrases, encoder);
  selector.weigh_names(examples);
  return selector.build(is_multi_label, config);
}

}  // namespace impasto
