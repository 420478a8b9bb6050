#include "cli/parser.h"

#include <CLI/CLI.hpp>

#include <fmt/core.h>

#include "base/text.h"

namespace impasto::cli {
namespace {

constexpr const char* kHiddenGroup = "";  ///< CLI11 omits the unnamed option group from the help.

CLI::Option* register_option(CLI::App& app, const std::string& names, const std::string& value_name,
                             Parser::Destination destination, const std::string& help) {
  if (bool** flag = std::get_if<bool*>(&destination)) return app.add_flag(names, **flag, help);
  CLI::Option* option = std::visit([&](auto* variable) { return app.add_option(names, *variable, help); }, destination);
  if (option->get_items_expected_max() > 1 && names.starts_with('-')) option->delimiter(',');
  if (value_name.contains(',')) option->allow_extra_args(false);
  return option->type_name(value_name);
}

std::string join_long_flags(const CLI::App& app) {
  std::string flags;
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group() == kHiddenGroup) continue;
    for (const std::string& name : option->get_lnames()) flags += " --" + name;
  }
  return flags;
}

/// Where the script has no candidates, bash falls back to completing file names.
std::string generate_bash_completion(const CLI::App& program) {
  std::string commands, cases;
  for (const CLI::App* command : program.get_subcommands({})) {
    commands += " " + command->get_name();
    cases += fmt::format("    */{}/-*) words='{}' ;;\n", command->get_name(), join_long_flags(*command));
  }
  return fmt::format(R"(_{0}() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case $COMP_CWORD/${{COMP_WORDS[1]}}/$word in
    1/*) words='{1}{2}' ;;
{3}  esac
  COMPREPLY=($(compgen -W "$words" -- "$word" || true))
}}
complete -o default -F _{0} {0}
)",
                     program.get_name(), commands, join_long_flags(program), cases);
}

}  // namespace

Parser::Parser(const std::string& name, const std::string& description, const std::string& version)
    : app_(std::make_shared<CLI::App>(description, name)) {
  app_->set_version_flag("--version", name + " " + version);
  app_->add_flag("--completion")->description("Print a script that completes commands and options in bash");
  app_->require_subcommand(0, 1);
}

Parser Parser::add_command(const std::string& name, const std::string& description) const {
  return Parser({app_, app_->add_subcommand(name, description)});
}

void Parser::add_option(const std::string& names, const std::string& value_name, Destination destination,
                        const std::string& help) const {
  register_option(*app_, names, value_name, destination, help);
}

void Parser::add_repeated_option(const std::string& names, const std::string& value_name,
                                 std::vector<std::string>* values, const std::string& help) const {
  register_option(*app_, names, value_name, values, help)->delimiter('\0')->allow_extra_args(false);
}

void Parser::add_required_option(const std::string& names, const std::string& value_name, Destination destination,
                                 const std::string& help) const {
  const auto check_not_empty = [](const std::string& argument) {
    return std::string(argument.empty() ? "the value must not be empty" : "");
  };
  register_option(*app_, names, value_name, destination, help)->required()->check(check_not_empty);
}

void Parser::hide_option(const std::string& name) const { app_->get_option(name)->group(kHiddenGroup); }

void Parser::set_help_footer(std::function<std::string()> format_footer) const {
  // CLI11 appends its own line breaks.
  app_->footer([format = std::move(format_footer)] { return std::string(trim(format())); });
}

std::optional<int> Parser::parse(int argc, char** argv) const {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app_->exit(error) == 0 ? kSuccess : kUsageError;
  }
  if (app_->count("--completion") > 0) {
    std::cout << generate_bash_completion(*app_);
    return kSuccess;
  }
  if (!app_->get_subcommands().empty()) return std::nullopt;
  std::cerr << app_->help();
  return kUsageError;
}

bool Parser::was_selected() const { return app_->parsed(); }

}  // namespace impasto::cli
