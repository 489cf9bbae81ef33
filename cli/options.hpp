#pragma once

#include "base/units.hpp"
#include "cli/time_range.hpp"
#include "collectors/capture.hpp"
#include "model/view.hpp"

namespace kerntop {

enum class Format { text, json, csv, folded, html, prometheus };
enum class Mode { watch, check, start, print, stop };

struct Options {
  Mode mode = Mode::watch;
  bool batch = false;
  Format format = Format::text;
  std::string output;
  bool follow = false;
  bool cumulative = false;

  int64_t iterations = 0;  // 0 is no limit, here and for the duration
  int64_t duration_ns = 0;
  int64_t interval_ns = kSecond;
  bool interval_given = false;
  std::vector<std::string> tabs;  // empty for the default
  std::vector<std::string> command;

  Capture capture;          // holds the filter
  Preferences preferences;  // without it

  std::string input;
  TimeRange range;
  std::string record;
  int64_t record_limit_bytes = 0;
  bool append = false;

  // The preferences for frames that were captured without the filter.
  [[nodiscard]] Preferences filtering() const;
  // The specs that --tabs picks, in its order, or else all. Throws UsageError if an option fits none of them.
  [[nodiscard]] std::vector<SpecPtr> choose(const std::vector<SpecPtr>& offered) const;
};

// Throws UsageError. Returns nothing once it has printed the help or the version.
std::optional<Options> parse_options(const std::vector<std::string>& arguments);

// Parses "500M": K, M, G or T, by 1024. Throws UsageError.
int64_t parse_size(const std::string& text);

}  // namespace kerntop
