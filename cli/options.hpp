#pragma once

#include "cli/output.hpp"
#include "cli/time_range.hpp"
#include "collectors/capture.hpp"
#include "engine/command_mask.hpp"
#include "writers/writer.hpp"

namespace kerntop {

enum class Mode { watch, check, start, print, stop };

// What only the TUI takes from the command line and the config file.
struct ScreenOptions {
  std::string config;  // the file's path
  std::string first_tab;
  bool hides_machine = false;
  std::string warning;  // about the config file
};

struct Options {
  Mode mode = Mode::watch;
  bool batch = false;
  const Format* format = formats().data();
  std::string output;
  CommandLines commands = CommandLines::masked;
  bool follow = false;
  bool logs_incidents = false;
  // What --explain was given: a pid or a name, or nothing for the whole machine.
  std::optional<std::string> explained;
  std::vector<int32_t> explained_pids;  // with the family's head first

  int64_t iterations = 0;  // 0 is no limit, here and for the duration
  int64_t duration_ns = 0;
  int64_t interval_ns = kSecond;
  bool interval_given = false;
  std::vector<std::string> tabs;  // empty for the default
  std::vector<std::string> command;
  bool keeps_priority = false;
  std::optional<double> cost_ceiling;  // in percent of the machine

  std::vector<std::string> typed_cgroups;  // until the filter has their paths
  Capture capture;                         // holds the filter
  Preferences preferences;                 // without it
  ScreenOptions screen;
  // Those of the config file, which need not fit the chosen tabs.
  std::vector<std::string> usual_group_by;
  std::string usual_sort;

  std::string input;
  TimeRange range;
  std::string record;
  int64_t record_limit_bytes = 0;
  bool append = false;

  [[nodiscard]] Output::Way output_way() const;
  // Whether --explain was given a name that is yet to be looked up.
  [[nodiscard]] bool explains_by_name() const {
    return explained && !explained->empty() && explained_pids.empty();
  }
  // The preferences for frames that were captured without the filter. With --explain, their filter is its
  // pids.
  [[nodiscard]] Preferences filtering() const;
  // The same for frames that were captured with it.
  [[nodiscard]] Preferences after_filter() const { return explained ? filtering() : preferences; }
  // The specs that --tabs picks, in its order, or else all. Throws UsageError if an option fits none of them.
  [[nodiscard]] std::vector<SpecPtr> choose(std::vector<SpecPtr> offered) const;
};

// Throws UsageError. Returns nothing once it has printed the help or the version.
std::optional<Options> parse_options(const std::vector<std::string>& arguments);

}  // namespace kerntop
