#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/option_table.hpp"
#include "reference/reference.hpp"

namespace kerntop::reference {
namespace {

using Completes = OptionSpec::Completes;

constexpr const char* kBash = R"bash(# shellcheck shell=bash
# bash completion for kerntop, made by scripts/generate

_kerntop() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} choices='' index
  for ((index = 1; index < COMP_CWORD; index++)); do
    if [[ ${{COMP_WORDS[index]}} == -- ]]; then
      if declare -F _command_offset >/dev/null; then _command_offset $((index + 1)); fi
      return
    fi
  done
  case ${{COMP_WORDS[COMP_CWORD - 1]}} in
{}    *) choices='{}' ;;
  esac
  # In a list, only the last item is completed.
  mapfile -t COMPREPLY < <(compgen -P "${{word%"${{word##*,}}"}}" -W "$choices" -- "${{word##*,}}")
}}

complete -F _kerntop kerntop
)bash";

std::string bash_action(const OptionSpec& option) {
  switch (option.completes) {
    case Completes::nothing:
      return "";
    case Completes::pids:
      return "choices=$(cd /proc && echo [0-9]*) ";
    case Completes::user:
      return "choices=$(compgen -u) ";
    case Completes::file:
    case Completes::folder:
      return R"(compopt -o filenames 2>/dev/null; mapfile -t COMPREPLY < <(compgen -f -- "$word"); return )";
    default:
      return fmt::format("choices='{}' ", join(option.choices, " "));
  }
}

std::string zsh_action(const OptionSpec& option) {
  switch (option.completes) {
    case Completes::nothing:
      return "";
    case Completes::pids:
      return "_sequence _pids";
    case Completes::user:
      return "_users";
    case Completes::file:
      return "_files";
    case Completes::folder:
      return "_directories";
    case Completes::choice:
      return "(" + join(option.choices, " ") + ")";
    default:
      return "_sequence compadd - " + join(option.choices, " ");
  }
}

}  // namespace

std::string bash_completion() {
  std::string cases;
  std::vector<std::string> names;
  for (const OptionGroup& group : option_table()) {
    for (const OptionSpec& option : group.options) {
      names.push_back(option.long_name());
      if (*option.value != '\0')
        cases += fmt::format("    {}) {};;\n", join(split(option.names, ","), " | "), bash_action(option));
    }
  }
  return fmt::format(kBash, cases, join(names, " "));
}

std::string zsh_completion() {
  std::string text = "#compdef kerntop\n# Made by scripts/generate.\n\n_arguments -s -S \\\n";
  for (const OptionGroup& group : option_table()) {
    for (const OptionSpec& option : group.options) {
      std::string help;
      for (const char letter : option.help)
        help += letter == '\'' ? "'\\''" : (letter == ':' ? "\\:" : std::string(1, letter));
      const bool repeats =
          option.completes == Completes::list_of_choices || option.completes == Completes::pids;
      text += fmt::format(
          "  {}{}'[{}]{}' \\\n", repeats ? "'*'" : "",
          option.long_name() == option.names ? option.long_name() : fmt::format("{{{}}}", option.names), help,
          *option.value == '\0' ? "" : fmt::format(":{}:{}", option.value, zsh_action(option)));
    }
  }
  return text + "  '*::command:_normal'\n";
}

}  // namespace kerntop::reference
