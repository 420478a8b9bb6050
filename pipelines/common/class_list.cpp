#include "pipelines/common/class_list.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/directory_walk.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/unicode.h"
#include "nn/serialization/model_file.h"

namespace impasto {
namespace {

constexpr const char* kIdentifiersKey = "class_identifiers";
constexpr std::string_view kSeparators = ",;\t";
constexpr int kMaxMegabytes = 16;
constexpr size_t npos = std::string::npos;

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  return text | std::views::split(from) | std::views::join_with(to) | std::ranges::to<std::string>();
}

std::string_view trim_any(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string collapse_whitespace(std::string_view text) {
  return split_words(text) | std::views::join_with(' ') | std::ranges::to<std::string>();
}

std::string get_match_key(const std::string& name) { return replace_all(case_fold(name), "_", " "); }

/// Replaces the punctuation of word processors and of East Asian keyboards with ASCII.
std::string normalize_punctuation(std::string text) {
  for (const auto& [from, to] : {std::pair{"\u00A0", " "},
                                 {"\u202F", " "},
                                 {"\u3000", " "},
                                 {"\uFEFF", ""},
                                 {"\u200B", ""},
                                 {"\uFF1A", ":"},
                                 {"\uFF0C", ","},
                                 {"\uFF1B", ";"},
                                 {"\u3001", ","}}) {
    text = replace_all(text, from, to);
  }
  return text;
}

/// Removes a leading string in double quotes, in which a quote is doubled, from `text`. Returns its content.
std::optional<std::string> take_quoted(std::string& text) {
  if (!text.starts_with('"')) return {};
  size_t end = text.find('"', 1);
  while (end != npos && text[end + 1] == '"') end = text.find('"', end + 2);
  require(end != npos, "the closing quotation mark is missing");
  std::string content = replace_all(text.substr(1, end - 1), "\"\"", "\"");
  text.erase(0, end + 1);
  return content;
}

/// Removes the first identifier from `text` and returns it: text in angle brackets, or a web address.
std::string take_identifier(std::string& text) {
  size_t start = text.find('<'), end = text.find('>', start);
  std::string identifier;
  if (start != npos) {
    require(end != npos, "the identifier has no closing >");
    identifier = trim(std::string_view(text).substr(start + 1, end++ - start - 1));
  } else if (start = std::min(text.find("http://"), text.find("https://")); start != npos) {
    end = std::min(text.find_first_of(" \t", start), text.size());
    identifier = trim_any(std::string_view(text).substr(start, end - start), ",;:");
    require(identifier.find_first_of(kSeparators) == npos,
            "the end of the address {} is ambiguous; write it as <address>", identifier);
    end = start + identifier.size();
    if (start > 0 && ((text[start - 1] == '(' && identifier.ends_with(')')) ||
                      (text[start - 1] == '[' && identifier.ends_with(']')))) {
      identifier.pop_back();
      --start;
    }
  } else {
    return "";
  }
  text.erase(start, end - start);
  return identifier;
}

struct ParsedLine {
  ClassInfo info;
  bool is_quoted = false;  ///< A quoted name is not merged with one that differs in case.
};

ParsedLine parse_line(std::string line) {
  for (const std::string_view bullet : {"- ", "* ", "\u2022"}) {
    if (line.starts_with(bullet)) line = trim(line.substr(bullet.size()));
  }
  std::optional<std::string> quoted_name = take_quoted(line);
  // A spreadsheet quotes a whole cell that has a comma.
  if (quoted_name && trim_any(line, " ,;\t").empty()) line = *std::exchange(quoted_name, std::nullopt);

  line = normalize_punctuation(line);
  ClassInfo info{.identifier = take_identifier(line)};
  require(take_identifier(line).empty(), "a class has at most one identifier");
  const size_t colon = line.find(':');
  const std::string_view name = trim_any(std::string_view(line).substr(0, colon), " ,;\t");
  require(colon != npos || name.find_first_of(kSeparators) == npos,
          "\"{:.80}\" may be several classes, or one with synonyms; write one class per line, as "
          "\"name: synonym, synonym\"",
          name);
  require(!quoted_name || name.empty(), "expected a colon after the quoted name");
  info.name = quoted_name.value_or(collapse_whitespace(name));
  require(!info.name.empty(), "the class has no name");

  std::string synonyms = colon == npos ? "" : line.substr(colon + 1);
  std::ranges::replace_if(synonyms, [](char character) { return kSeparators.contains(character); }, ',');
  for (const auto synonym : synonyms | std::views::split(',')) {
    std::string word = collapse_whitespace(trim_any(std::string_view(synonym), " \""));
    if (!word.empty()) info.synonyms.push_back(std::move(word));
  }
  return {std::move(info), quoted_name.has_value()};
}

void remove_repeated_synonyms(ClassInfo& info) {
  std::map<std::string, int> counts{{get_match_key(info.name), 1}};
  std::erase_if(info.synonyms, [&](const std::string& synonym) { return counts[get_match_key(synonym)]++ > 0; });
}

bool is_class_list_path(const fs::path& argument) {
  const std::string extension = get_extension(argument);
  if (path_exists(argument)) return !fs::is_directory(argument);
  require<UsageError>(extension != ".txt" && extension != ".csv" && extension != ".tsv" && !argument.is_absolute() &&
                          !argument.string().starts_with("./"),
                      "--classes {}: no such file", argument.string());
  return false;
}

}  // namespace

ClassList parse_class_list(std::string_view text, const std::string& origin) {
  ClassList classes;
  std::map<std::string, size_t> index_by_name, index_by_key;
  const auto add_line = [&](const std::string& line) {
    require(to_valid_utf8(line) == line, "the text is not UTF-8; save the file as UTF-8");
    if (trim_any(normalize_punctuation(line), " ,;\t\"").empty() || line.starts_with('#')) return;
    const auto [info, is_quoted] = parse_line(normalize_nfc(line));
    const size_t similar_index = index_by_key.emplace(get_match_key(info.name), classes.size()).first->second;
    const size_t index = index_by_name.emplace(info.name, is_quoted ? classes.size() : similar_index).first->second;
    ClassInfo& merged = index == classes.size() ? classes.emplace_back(info.name) : classes[index];
    merged.synonyms.append_range(info.synonyms);
    if (merged.identifier.empty()) merged.identifier = info.identifier;
    require(info.identifier.empty() || info.identifier == merged.identifier,
            "the class \"{}\" already has the identifier {}", info.name, merged.identifier);
  };
  for (const auto& [index, line] : text | std::views::split('\n') | std::views::enumerate) {
    try {
      add_line(std::string(trim(std::string_view(line))));
    } catch (const Error& error) {
      fail<UsageError>("{}:{}: {}", origin, index + 1, error.what());
    }
  }
  require<UsageError>(!classes.empty(), "{} lists no classes", origin);
  std::ranges::for_each(classes, remove_repeated_synonyms);
  return classes;
}

ClassList read_class_list(const std::vector<std::string>& arguments) {
  if (arguments.size() == 1 && is_class_list_path(arguments.front())) {
    require_max_file_size(arguments.front(), kMaxMegabytes);
    return parse_class_list(read_text(arguments.front()), arguments.front());
  }
  ClassList classes;
  for (const std::string& argument : arguments) {
    require<UsageError>(to_valid_utf8(argument) == argument, "--classes: \"{}\" is not UTF-8", to_valid_utf8(argument));
    const ClassInfo info{normalize_nfc(std::string(trim(argument)))};
    if (!info.name.empty() && !std::ranges::contains(classes, info)) classes.push_back(info);
  }
  require<UsageError>(arguments.empty() || !classes.empty(), "--classes names no class");
  return classes;
}

std::string format_class_list(const ClassList& classes) {
  std::string text;
  for (const auto& [name, synonyms, identifier] : classes) {
    text += '"' + replace_all(name, "\"", "\"\"") + '"' + (identifier.empty() ? ":" : " <" + identifier + ">:");
    text += (synonyms.empty() ? "" : " ") + join_truncated(synonyms, synonyms.size()) + '\n';
  }
  return text;
}

ClassList describe_classes(const std::vector<std::string>& names, const ClassList& details) {
  ClassList classes;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(details, name, &ClassInfo::name);
    classes.push_back(found != details.end() ? *found : ClassInfo{name});
  }
  return classes;
}

std::vector<std::string> get_class_names(const ClassList& classes) {
  return classes | std::views::transform(&ClassInfo::name) | std::ranges::to<std::vector>();
}

std::vector<int> find_classes(const ClassList& classes, const std::vector<std::string>& names) {
  std::map<std::string, int> index_by_name, index_by_key;
  for (int index = 0; index < std::ssize(classes); ++index) {
    index_by_name.emplace(classes[index].name, index);
    index_by_key.emplace(get_match_key(classes[index].name), index);
  }
  std::vector<int> indices;
  for (const std::string& name : names) {
    const auto exact = index_by_name.find(normalize_nfc(name)), folded = index_by_key.find(get_match_key(name));
    indices.push_back(exact != index_by_name.end()   ? exact->second
                      : folded != index_by_key.end() ? folded->second
                                                     : -1);
  }
  return indices;
}

ClassList read_model_classes(const ModelFile& file) {
  const std::vector<std::string> names = file.get_names("classes");
  const std::vector<std::string> identifiers =
      file.has_metadata(kIdentifiersKey) ? file.get_names(kIdentifiersKey) : std::vector<std::string>(names.size());
  require(identifiers.size() == names.size(), "{} is corrupt: it has {} classes and {} {}", file.origin(), names.size(),
          identifiers.size(), kIdentifiersKey);
  ClassList classes;
  for (size_t label = 0; label < names.size(); ++label) classes.push_back({names[label], {}, identifiers[label]});
  return classes;
}

void write_class_details(const ClassList& classes, ModelFile& file) {
  if (!has_identifiers(classes)) return;
  const ClassList stored = read_model_classes(file);
  std::vector<std::string> identifiers;
  for (const auto& [info, index] : std::views::zip(stored, find_classes(classes, get_class_names(stored))))
    identifiers.push_back(index < 0 || classes[index].identifier.empty() ? info.identifier : classes[index].identifier);
  file.set_names(kIdentifiersKey, identifiers);
}

bool has_identifiers(const ClassList& classes) {
  return std::ranges::any_of(classes, [](const ClassInfo& info) { return !info.identifier.empty(); });
}

}  // namespace impasto
