#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace impasto {

/// The background vocabulary: terms that compete with the classes, and the narrower terms of general names.
class Vocabulary {
 public:
  struct Term {
    std::string text;
    int facet = 0;  ///< Terms of different facets, such as a subject and a style, do not compete.
  };

  /// `text` has the format of vocabulary.txt.
  explicit Vocabulary(std::string_view text);
  static const Vocabulary& get_built_in();

  const std::vector<Term>& terms() const { return terms_; }

  /// Returns the indices of the terms that imply `phrase`, which may be a plural. Empty if `phrase` is unknown.
  std::set<int> find_narrower_terms(const std::string& phrase) const;

 private:
  void collect_terms(const std::string& name, std::set<int>& indices) const;

  std::vector<Term> terms_;
  std::map<std::string, int> term_indices_;
  std::multimap<std::string, std::string> narrower_terms_;
};

/// Returns a class name as lowercase words: "still life" for "Still_Life", "StillLife" or "003.still-life". Returns an
/// empty string for a name that has no word, such as "7", "n0123" or "class_2".
std::string to_phrase(const std::string& class_name);

}  // namespace impasto
