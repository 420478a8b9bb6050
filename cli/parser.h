// Command-line parsing. It wraps CLI11, which is slow to compile, so only parser.cpp includes that.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace CLI {
class App;
}

namespace impasto::cli {

class Parser {
 public:
  /// The variable that receives an option's value. A bool makes a flag. A list is separated by commas or spaces, except
  /// that a positional list takes only spaces, and a list whose `value_name` contains a comma takes only commas, so
  /// that a positional argument may follow it.
  using Destination = std::variant<bool*, int*, float*, std::string*, std::optional<int>*, std::optional<float>*,
                                   std::optional<std::string>*, std::vector<int>*, std::vector<std::string>*>;

  Parser(const std::string& name, const std::string& description, const std::string& version);

  Parser add_command(const std::string& name, const std::string& description) const;
  /// `names` is e.g. "-o,--output", or "DATA" for a positional argument. `value_name` is the placeholder in the help.
  void add_option(const std::string& names, const std::string& value_name, Destination destination,
                  const std::string& help) const;
  void add_required_option(const std::string& names, const std::string& value_name, Destination destination,
                           const std::string& help) const;
  /// Each occurrence appends one argument, which may contain commas.
  void add_repeated_option(const std::string& names, const std::string& value_name, std::vector<std::string>* values,
                           const std::string& help) const;
  /// The option stays valid, but the help and the completion script omit it.
  void hide_option(const std::string& name) const;
  /// `format_footer` returns the end of the help. It is called after the options' values have been stored.
  void set_help_footer(std::function<std::string()> format_footer) const;

  /// Returns an exit code if the program should exit now, as after --help or a usage error.
  std::optional<int> parse(int argc, char** argv) const;
  bool was_selected() const;

 private:
  explicit Parser(std::shared_ptr<CLI::App> app) : app_(std::move(app)) {}

  std::shared_ptr<CLI::App> app_;
};

enum ExitCode { kSuccess = 0, kFailure = 1, kUsageError = 2, kSkippedFiles = 3 };

}  // namespace impasto::cli
