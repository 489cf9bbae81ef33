#include "cli/config_file.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "base/failure.hpp"
#include "base/patience.hpp"
#include "base/text.hpp"
#include "cli/option_table.hpp"
#include "cli/output.hpp"
#include "collectors/registry.hpp"

namespace kerntop {
namespace {

const std::vector<std::string>& settable() {
  static const std::vector<std::string> names{"first-tab",  "delay",     "group-by",    "sort",
                                              "cumulative", "max-depth", "hide-machine"};
  return names;
}

const OptionSpec& option_for(const std::string& written) {
  std::string name = written.substr(std::min(written.find_first_not_of('-'), written.size()));
  std::replace(name.begin(), name.end(), '_', '-');
  for (const OptionGroup& group : option_table()) {
    for (const OptionSpec& option : group.options) {
      const std::string own = option.long_name().substr(2);
      if (upper(own) == upper(name) && std::count(settable().begin(), settable().end(), own) != 0)
        return option;
    }
  }
  fail<UsageError>("there is no such setting; a line is NAME = VALUE, with one of {}",
                   join(settable(), ", "));
}

bool parse_switch(const std::string& text) {
  const std::string word = " " + upper(text) + " ";
  if (std::string_view(" TRUE YES ON 1 ").find(word) != std::string::npos) return true;
  if (std::string_view(" FALSE NO OFF 0 ").find(word) == std::string::npos)
    fail<UsageError>("'{}' is not true or false", text);
  return false;
}

void apply_setting(const OptionSpec& option, const std::string& value, Options& options) {
  if (*option.value != '\0' || parse_switch(value)) option.set(options, value);
}

std::string read_text(const std::string& path, bool named) {
  constexpr off_t kLargest = 64 << 10U;
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (!exists && (errno == ENOENT || !named)) return {};
  if (exists && status.st_size > kLargest) fail<UsageError>("{}: a config file is 64K at most", path);
  if (exists && !S_ISREG(status.st_mode)) {
    if (path == "/dev/null") return {};
    fail<UsageError>("{}: this is not a plain file", path);
  }
  std::optional<std::string> text = read_file(path);
  if (!text) fail<UsageError>("{}: {}", path, error_text(errno));
  if (text->find('\0') != std::string::npos)
    fail<UsageError>("{}: this is not UTF-8 text; save it as that", path);
  if (text->starts_with("\xef\xbb\xbf")) text->erase(0, 3);
  std::replace(text->begin(), text->end(), '\r', '\n');
  // Lines that are copied from a web page may have no-break spaces.
  for (size_t at = 0; (at = text->find("\xc2\xa0", at)) != std::string::npos;) text->replace(at, 2, "  ");
  return *text;
}

}  // namespace

std::string usual_config_path() {
  for (const auto& [variable, rest] : {std::pair("XDG_CONFIG_HOME", ""), std::pair("HOME", "/.config")}) {
    if (const char* folder = getenv(variable); folder != nullptr && *folder == '/')
      return fmt::format("{}{}/kerntop/config", folder, rest);
  }
  return {};
}

std::optional<std::string> read_config_text(const std::string& path, bool named) {
  // Another process would not have this one's descriptors.
  if (path.empty() || path.starts_with("/dev/fd/")) return read_text(path, named);
  return within(kFilePatienceNs, [&] { return read_text(path, named); });
}

void apply_settings(const std::vector<Setting>& settings,
                    const std::function<bool(const std::string&)>& given, Options& options) {
  // Every setting is checked, also one that the command line overrides.
  Options all;
  Options kept = options;
  for (const Setting& setting : settings) {
    try {
      const OptionSpec& option = option_for(setting.name);
      apply_setting(option, setting.value, all);
      (void)all.choose(known_specs());
      if (!given(option.long_name())) apply_setting(option, setting.value, kept);
    } catch (const UsageError& error) {
      fail<UsageError>("{}: {}: {}", options.screen.config, setting.name, error.what());
    }
  }
  kept.usual_group_by = std::exchange(kept.preferences.group_by, options.preferences.group_by);
  kept.usual_sort = std::exchange(kept.preferences.sort, options.preferences.sort);
  if (!options.input.empty()) kept.interval_ns = options.interval_ns;
  if (!options.tabs.empty()) kept.screen.first_tab = options.screen.first_tab;
  options = std::move(kept);
}

void save_config(const std::string& path, const TuiSettings& settings) {
  if (path.empty()) fail("there is no home folder to save the settings in; name a file with --config");
  const Preferences& preferences = settings.preferences;
  std::string text =
      fmt::format("first-tab = {}\ncumulative = {}\nhide-machine = {}\nmax-depth = {}\n", settings.first_tab,
                  preferences.cumulative, settings.hides_machine, preferences.max_depth);
  if (settings.interval_ns != 0) text += fmt::format("delay = {}ms\n", settings.interval_ns / kMillisecond);
  if (!preferences.group_by.empty())
    text += fmt::format("group-by = \"{}\"\n", join(preferences.group_by, ","));
  if (!preferences.sort.empty()) text += fmt::format("sort = {}\n", preferences.sort);
  const auto write = [&] {
    std::error_code told_by_the_write;
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), told_by_the_write);
    Output(path, Output::Way::publish).write(text);
    return "";
  };
  if (!within(kFilePatienceNs, write)) fail("cannot write {}: its mount does not answer", path);
}

}  // namespace kerntop
