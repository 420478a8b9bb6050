#include "pipelines/tagging/vocabulary.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

#include "base/text.h"
#include "base/unicode.h"

namespace impasto {
namespace {

std::vector<std::string> split_phrases(std::string_view list) {
  std::vector<std::string> phrases;
  for (const auto item : std::views::split(list, ',')) phrases.push_back(to_phrase(std::string(std::from_range, item)));
  return phrases;
}

bool is_digit(unsigned char character) { return std::isdigit(character) != 0; }

/// The bytes of a multibyte character count as letters.
bool is_letter(unsigned char character) { return character >= 0x80 || std::isalpha(character) != 0; }

/// Returns whether `word` is a number, or a letter and a number, as in "n0123".
bool is_code(std::string_view word) { return is_digit(word.back()) && std::ranges::all_of(word.substr(1), is_digit); }

/// Returns whether `word` only introduces a number, as in "class 2" or "label7".
bool is_placeholder(std::string_view word) {
  constexpr std::array<std::string_view, 7> kPlaceholders{"class", "category", "label", "group", "type", "tag", "id"};
  return std::ranges::contains(kPlaceholders, word.substr(0, word.find_first_of("0123456789")));
}

}  // namespace

Vocabulary::Vocabulary(std::string_view text) {
  int facet = -1;
  for (const auto range : std::views::split(text, '\n')) {
    const std::string_view line = trim(std::string_view(range));
    if (line.starts_with('[')) ++facet;
    if (line.empty() || line.starts_with('#') || line.starts_with('[')) continue;
    const size_t colon = line.find(':');
    const bool has_names = colon != std::string_view::npos;
    const std::vector<std::string> names = split_phrases(line.substr(0, has_names ? colon : 0));
    for (const std::string& term : split_phrases(line.substr(has_names ? colon + 1 : 0))) {
      if (term_indices_.emplace(term, terms_.size()).second) terms_.push_back({term, facet});
      for (const std::string& name : names) narrower_terms_.emplace(name, term);
    }
  }
}

const Vocabulary& Vocabulary::get_built_in() {
  static constexpr std::pair<std::string_view, std::string_view> kFiles[]{
#include "vocabulary.inc"
  };
  static const Vocabulary vocabulary(kFiles[0].second);
  return vocabulary;
}

std::set<int> Vocabulary::find_narrower_terms(const std::string& phrase) const {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kInflections{
      {{"", ""}, {"s", ""}, {"es", ""}, {"ies", "y"}, {"", "s"}}};
  std::set<int> indices;
  for (const auto& [suffix, replacement] : kInflections) {
    if (indices.empty() && phrase.ends_with(suffix))
      collect_terms(phrase.substr(0, phrase.size() - suffix.size()).append(replacement), indices);
  }
  return indices;
}

void Vocabulary::collect_terms(const std::string& name, std::set<int>& indices) const {
  const auto term = term_indices_.find(name);
  // A term may be listed under its own name.
  if (term != term_indices_.end() && !indices.insert(term->second).second) return;
  const auto [first, last] = narrower_terms_.equal_range(name);
  for (const auto& [broader, narrower] : std::ranges::subrange(first, last)) collect_terms(narrower, indices);
}

std::string to_phrase(const std::string& class_name) {
  std::string spaced;
  unsigned char previous = 0;
  for (const unsigned char character : class_name) {
    if (std::islower(previous) != 0 && std::isupper(character) != 0) spaced += ' ';
    spaced += is_letter(character) || is_digit(character) || character == '\'' ? static_cast<char>(character) : ' ';
    previous = character;
  }
  spaced = case_fold(spaced);
  const std::vector<std::string_view> words = split_words(spaced);
  // A leading code orders or identifies a class, as in "003.horse" or "n0123_horse". A later one is part of its name.
  const std::ranges::subrange name(std::ranges::find_if_not(words, is_code), words.end());
  const auto is_meaningless = [](std::string_view word) {
    return word.size() == 1 || is_code(word) || is_placeholder(word);
  };
  if (std::ranges::all_of(name, is_meaningless)) return {};
  return {std::from_range, std::views::join_with(name, ' ')};
}

}  // namespace impasto
