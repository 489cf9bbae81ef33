#pragma once

#include <functional>

#include "cli/options.hpp"
#include "tui/settings.hpp"

// The file that the TUI takes its defaults from. Its settings are long options, one a line.
namespace kerntop {

struct Setting {
  std::string name;
  std::string value;
};

// Empty if the user has no home.
std::string usual_config_path();
// Empty if there is no such file yet. One that was not `named` by the user may also be out of reach.
// Nothing if its mount hangs. Throws UsageError.
std::optional<std::string> read_config_text(const std::string& path, bool named);
// Applies those whose option was not `given` on the command line. Throws UsageError.
void apply_settings(const std::vector<Setting>& settings,
                    const std::function<bool(const std::string&)>& given, Options& options);
// Replaces the file. Throws Failure.
void save_config(const std::string& path, const TuiSettings& settings);

}  // namespace kerntop
