#include "cli/options.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <sstream>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/config_file.hpp"
#include "cli/option_table.hpp"
#include "collectors/registry.hpp"
#include "collectors/tabs/memory/tab.hpp"

namespace kerntop {
namespace {

// So that `-p $(pgrep NAME)` works, the numbers that follow a pid join its list.
std::vector<std::string> join_pids(const std::vector<std::string>& arguments) {
  std::vector<std::string> joined;
  for (const std::string& argument : arguments) {
    const bool after_pids = joined.size() >= 2 && (joined.end()[-2] == "-p" || joined.end()[-2] == "--pid");
    if (after_pids && !argument.empty() && argument.find_first_not_of("0123456789,") == std::string::npos) {
      joined.back() += "," + argument;
    } else {
      joined.push_back(argument);
    }
  }
  return joined;
}

// --explain alone is given a value, so that the parser does not take the next option for one.
std::vector<std::string> complete_explain(std::vector<std::string> arguments) {
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index] == "--explain" &&
        (index + 1 == arguments.size() || arguments[index + 1].starts_with('-')))
      arguments[index] += fmt::format("={}", kWholeMachine);
  }
  return arguments;
}

// Null if the suffix tells none.
const Format* format_of_file(const std::string& path) {
  const std::string suffix = upper(std::filesystem::path(path).extension());
  for (const auto& [known, name] : {std::pair{".JSON", "json"},
                                    {".JSONL", "json"},
                                    {".NDJSON", "json"},
                                    {".CSV", "csv"},
                                    {".HTML", "html"},
                                    {".HTM", "html"},
                                    {".PROM", "prometheus"},
                                    {".FOLDED", "folded"}}) {
    if (suffix == known) return &format_named(name);
  }
  return nullptr;
}

class HelpLayout : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool /*positional*/) const override {
    const std::vector<std::string>& letters = option->get_snames();
    return (letters.empty() ? "    --" : "-" + letters[0] + ", --") + option->get_lnames()[0];
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() != 0 ? " " + option->get_type_name() : "";
  }
  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return "Usage: kerntop [OPTIONS] [-- COMMAND [ARG...]]\n";
  }
};

std::string default_tab(bool Presentation::*mode) {
  for (const SpecPtr& spec : known_specs()) {
    if (spec->presentation.*mode) return spec->id;
  }
  throw std::logic_error("no tab is that mode's default");
}

class Parser {
 public:
  explicit Parser(Options& options)
      : options_(options),
        app_("Shows who is waiting in the kernel, on what, and because of whom.", "kerntop") {
    app_.set_help_flag();
    app_.allow_extras();
    app_.footer("The manual is kerntop(8).");
    app_.formatter(std::make_shared<HelpLayout>());
    for (const OptionGroup& group : option_table()) {
      for (const OptionSpec& option : group.options) declare(option)->group(group.title);
    }
  }

  // False if only the help or the version was wanted.
  bool parse(std::vector<std::string> arguments) {
    const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
    if (dashes != arguments.end()) {
      options_.command.assign(dashes + 1, arguments.end());
      if (options_.command.empty()) fail<UsageError>("a command must follow --");
      arguments.erase(dashes, arguments.end());
    }
    arguments = complete_explain(join_pids(arguments));
    std::reverse(arguments.begin(), arguments.end());
    try {
      app_.parse(arguments);
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    if (given("--help")) fmt::print("{}", app_.help());
    if (given("--version")) fmt::print("kerntop {}\n", KERNTOP_VERSION);
    if (given("--help") || given("--version")) return false;
    for (const std::string& extra : app_.remaining()) {
      if (extra.starts_with('-')) fail<UsageError>("there is no option {}", extra);
      fail<UsageError>(
          "'{}' is not an option; a command goes after --, an interval after -d, and a list takes commas",
          extra);
    }
    reconcile();
    if (!options_.batch) read_config();
    return true;
  }

 private:
  CLI::Option* declare(const OptionSpec& option) {
    if (*option.value == '\0')
      return app_
          .add_flag_callback(
              option.names, [this, &option] { option.set(options_, {}); }, option.help)
          ->disable_flag_override();
    const auto set_all = [this, &option](const CLI::results_t& texts) {
      try {
        for (const std::string& text : texts) {
          if (text.empty()) fail<UsageError>("the value is empty");
          option.set(options_, text);
        }
      } catch (const UsageError& error) {
        fail<UsageError>("{}: {}", option.long_name(), error.what());
      }
      return true;
    };
    return app_.add_option(option.names, set_all, option.help)
        ->type_name(option.value)
        ->expected(1)
        ->take_all();
  }

  void read_config() {
    if (!given("--config")) options_.screen.config = usual_config_path();
    const std::optional<std::string> content = read_config_text(options_.screen.config, given("--config"));
    if (!content)
      options_.screen.warning = options_.screen.config + " is not read, because its mount does not answer";
    std::istringstream text(content.value_or(""));
    std::vector<Setting> settings;
    for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(text)) {
      // These mark where a section begins and ends.
      if (item.name != "++" && item.name != "--") settings.push_back({item.name, join(item.inputs, " ")});
    }
    apply_settings(
        settings, [this](const std::string& name) { return given(name); }, options_);
  }

  [[nodiscard]] bool given(const std::string& name) const {
    for (const auto& [option, synonym] :
         {std::pair{"--from", "--since"}, {"--to", "--until"}, {"--format", "--json"}}) {
      if (name == option && app_.count(synonym) > 0) return true;
    }
    return name == "COMMAND" ? !options_.command.empty() : app_.count(name) > 0;
  }

  void exclude(const std::string& name, const std::string& others) const {
    for (const std::string& other : split(others, " ")) {
      if (given(name) && given(other)) fail<UsageError>("{} cannot be used with {}", name, other);
    }
  }

  void require(const std::string& names, const std::string& needed) const {
    for (const std::string& name : split(names, " ")) {
      if (given(name) && !given(needed)) fail<UsageError>("{} needs {}", name, needed);
    }
  }

  // By their names. Output finds out about links.
  void check_files_differ() const {
    if (!given("--output") || !given("--record")) return;
    const auto plain = [](const std::string& path) {
      std::error_code unknown;
      return std::filesystem::absolute(path, unknown).lexically_normal();
    };
    if (plain(options_.output) == plain(options_.record) ||
        plain(options_.output) == plain(options_.record + ".1"))
      fail<UsageError>("--output: {} belongs to the recording; choose another name", options_.output);
  }

  void check_combinations() const {
    const std::string live_only =
        "COMMAND --follow --lock-holds --io-source --table-size --buffer-size --cost-ceiling --record ";
    exclude("--input", live_only + "--start --print --stop --check");
    exclude("--check", "COMMAND --follow --record --format --output --start --print --stop");
    exclude("--start", "COMMAND --follow --print --stop");
    exclude("--print", live_only + "--stop --delay --iterations --time --page-limit");
    exclude("--stop", live_only + "--delay --iterations --time --page-limit");
    exclude("--follow", "--group-by --sort --rows --cumulative");
    exclude(
        "--explain",
        "COMMAND --follow --format --start --print --stop --check --group-by --sort --rows --log-incidents");
    if (given("--input")) exclude("--explain", "--pid --comm --cgroup --container --user");
    exclude("--log-incidents", "--input --start --print --stop");
    require("--log-incidents", "--output");
    require("--from --to", "--input");
    exclude("--no-commands", "--whole-commands");
    require("--record-limit", "--record");
    if (!given("--output")) require("--append", "--record");
    check_files_differ();
    if (given("--start")) require("--format", "--output");
    if (options_.follow && !options_.format->follows) fail<UsageError>("--follow prints only text or json");
    const std::string followed = default_tab(&Presentation::default_when_following);
    if (options_.follow && given("--tabs") && options_.tabs != std::vector{followed})
      fail<UsageError>("--follow is for the {} tab alone", followed);
  }

  void choose_format_by_suffix() {
    const Format* format = given("--format") ? nullptr : format_of_file(options_.output);
    if (format != nullptr && (!options_.follow || format->follows)) options_.format = format;
  }

  // A file and the background have the tabs that they have, and show them all anyway.
  void expand_all_tabs() {
    if (std::erase(options_.tabs, std::string(kAllTabs)) == 0) return;
    if (given("--input") || given("--print") || given("--stop")) return options_.tabs.clear();
    for (const SpecPtr& spec : shown_specs()) add_distinct(options_.tabs, {spec->id});
  }

  void reconcile() {
    choose_format_by_suffix();
    expand_all_tabs();
    check_combinations();
    options_.interval_given = given("--delay");
    options_.batch = options_.batch || given("--format") || given("--output") || given("--explain") ||
                     options_.follow || given("COMMAND") || options_.mode != Mode::watch ||
                     isatty(STDOUT_FILENO) == 0;
    options_.preferences.rows_given = given("--rows");
    if (!given("--rows")) options_.preferences.rows = options_.format->default_rows;
    if (given("--explain")) {
      options_.format = &explanation_format();
      if (!given("--iterations") && !given("--time") && !given("--input")) options_.iterations = 1;
    }
    if (!options_.tabs.empty()) return;
    if (options_.follow) options_.tabs = {default_tab(&Presentation::default_when_following)};
    if (options_.mode == Mode::start) options_.tabs = {default_tab(&Presentation::default_in_background)};
    if (options_.format == &format_named("folded") && options_.mode == Mode::watch)
      options_.tabs = {default_tab(&Presentation::default_when_folded)};
  }

  Options& options_;
  CLI::App app_;
};

}  // namespace

std::optional<Options> parse_options(const std::vector<std::string>& arguments) {
  Options options;
  if (!Parser(options).parse(arguments)) return std::nullopt;
  options.capture.memory = memory_levels_for(options.preferences.group_by, options.tabs,
                                             !options.batch && options.capture.watches_all());
  return options;
}

Output::Way Options::output_way() const {
  if (format->replaces_file) return Output::Way::publish;
  // A live log of incidents cannot be made again, and a page or a profile cannot be added to.
  const bool is_live_log = format == &format_named("incidents") && input.empty();
  const bool is_one_document = format->make(preferences)->takes() == Writer::Takes::whole_run;
  return is_live_log || (append && !is_one_document) ? Output::Way::append : Output::Way::overwrite;
}

Preferences Options::filtering() const {
  Preferences with_filter = preferences;
  with_filter.filter = explained ? Filter{.pids = explained_pids} : capture.filter;
  return with_filter;
}

std::vector<SpecPtr> Options::choose(std::vector<SpecPtr> offered) const {
  std::erase_if(offered, [](const SpecPtr& spec) { return spec->presentation.only_for_findings; });
  std::vector<std::string> ids;
  ids.reserve(offered.size());
  for (const SpecPtr& spec : offered) ids.push_back(spec->id);
  std::vector<SpecPtr> chosen = tabs.empty() ? offered : std::vector<SpecPtr>();
  for (const std::string& id : tabs) {
    const auto found = std::find(ids.begin(), ids.end(), id);
    if (found == ids.end()) fail<UsageError>("--tabs: '{}' is not one of {}", id, join(ids, ", "));
    chosen.push_back(offered[static_cast<size_t>(found - ids.begin())]);
  }

  std::vector<std::string> dimensions;
  std::vector<std::string> measures;
  bool can_group = false;
  bool can_sort = preferences.sort.empty();
  for (const SpecPtr& spec : chosen) {
    can_group = can_group || spec->resolve(preferences.group_by);
    can_sort = can_sort || preferences.sort_measure(*spec);
    add_distinct(dimensions, spec->dimension_ids());
    for (const Measure& measure : spec->measures) add_distinct(measures, {measure.id});
  }
  for (const auto& [level, wanted] :
       {std::pair(kContainer, capture.filter.container), std::pair(kUser, capture.filter.user)}) {
    if (!wanted.empty() && std::count(dimensions.begin(), dimensions.end(), level) == 0)
      fail<UsageError>("--{0}: the recording does not say which {0} a task has", level);
  }
  if (!can_group)
    fail<UsageError>("--group-by: no chosen tab has {}; their levels are {}",
                     join(preferences.group_by, " with "), join(dimensions, ", "));
  if (!can_sort) {
    fail<UsageError>("--sort: no chosen tab has '{}'; their measures are {}", preferences.sort,
                     join(measures, ", "));
  }
  if (format->holds_one_tab && chosen.size() != 1)
    fail<UsageError>("this format holds one tab; choose it with -t, from {}", join(ids, ", "));
  return chosen;
}

}  // namespace kerntop
