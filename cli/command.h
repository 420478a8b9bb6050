#pragma once

#include "cli/parser.h"
#include "cli/summary.h"
#include "data/dataset.h"
#include "pipelines/common/recipe.h"
#include "pipelines/common/runtime.h"

namespace impasto::cli {

/// The parsed values of the options that all commands share.
struct Context {
  Runtime runtime;
  std::optional<int> seed;
  bool resume;
  Observer& observer;
  std::string precision = "auto";  ///< The value of --precision, which `runtime` has resolved.
};

class Command {
 public:
  virtual ~Command() = default;
  virtual Summary run(const Context& context) = 0;
  /// True if every rank runs the command; otherwise only the root rank does.
  virtual bool uses_all_ranks() const { return false; }
  /// True if the command is profiled even without --profile.
  virtual bool is_profiled() const { return false; }
  /// Returns the paragraphs that --help prints after the options and the example. They may depend on option values.
  virtual std::string format_extra_help() const { return ""; }
};

/// Registers a command's options with `parser` and returns the command that receives their values.
using CommandFactory = std::unique_ptr<Command>(const Parser& parser);

template <class CommandType>
std::unique_ptr<Command> make_command(const Parser& parser) {
  return std::make_unique<CommandType>(parser);
}

// Each is defined in its own file in cli/commands/.
CommandFactory make_adapt_command, make_bench_command, make_check_command, make_doctor_command, make_eval_command,
    make_export_command, make_index_command, make_search_command, make_predict_command, make_profile_command,
    make_reproduce_command, make_select_styles_command, make_stylize_command, make_train_stylizer_command;

/// The options that control how a DATA argument is read.
class DataFlags {
 public:
  explicit DataFlags(const Parser& parser);

  Dataset open(const fs::path& path, const Context& context, const fs::path& excluded = {}) const;
  const std::vector<std::string>& classes() const { return classes_; }
  const std::string& images() const { return images_; }
  const std::string& split() const { return split_; }

 private:
  std::string images_, split_;
  std::vector<std::string> classes_;
};

/// --config, and the flags that override individual recipe keys.
class RecipeFlags {
 public:
  explicit RecipeFlags(const Parser& parser);

  /// Registers the flag --`key`, with underscores replaced by dashes.
  void add_text_flag(const std::string& key, const std::string& value_name, const std::string& help);
  void add_integer_flag(const std::string& key, const std::string& value_name, const std::string& help);

  const std::optional<std::string>& get_text(const std::string& key) const { return texts_.at(key); }
  Recipe read(const Context& context) const;

 private:
  Parser parser_;
  std::string file_;
  std::map<std::string, std::optional<std::string>> texts_;
  std::map<std::string, std::optional<int>> integers_;
};

/// Formats one line of a list in the help, aligned with the list of options.
std::string format_help_row(const std::string& name, const std::string& description);

/// Formats the help paragraph that describes `owner`, such as "method dann", and lists the keys of its `schema`.
std::string format_recipe_help(const std::string& owner, const std::string& description, const RecipeSchema& schema);

}  // namespace impasto::cli
