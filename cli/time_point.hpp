#pragma once

#include <optional>
#include <string>

#include "base/handles.hpp"

namespace kerntop {

struct TimePoint {
  enum class Kind { absolute, time_of_day, time_of_year, from_start, from_end };
  Kind kind;
  // Since the epoch, midnight or the file's start, or before its end. A time of year is given as in
  // kAnyLeapYear, in UTC.
  int64_t ns;
  // How much later the moment may be than what was typed: a second, or less if it has a fraction.
  int64_t precision_ns = 0;
  // Of a time of day or of year, in seconds east of UTC, unless it is local.
  std::optional<int64_t> zone;

  static constexpr int kAnyLeapYear = 2000;
};

// Parses a time as logs and tools print it (local, unless it has a zone), seconds since the epoch, "now",
// "yesterday 03:00", "5 minutes ago", "+90s" or "-5m". Throws UsageError.
TimePoint parse_time_point(const std::string& text, int64_t now_ns = wall_ns());

}  // namespace kerntop
