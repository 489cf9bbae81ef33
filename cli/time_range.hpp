#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace kerntop {

struct TimePoint {
  enum class Kind { absolute, time_of_day, from_start };
  Kind kind;
  int64_t ns;  // since the epoch, local midnight or the file's start
};

// Parses ISO 8601 (local time, unless it has a zone), "03:00[:05]" or "+90s". Throws UsageError.
TimePoint parse_time_point(const std::string& text);

// The part of a file to read.
struct TimeRange {
  std::optional<TimePoint> from;
  std::optional<TimePoint> to;

  struct Bounds {
    int64_t from_ns = INT64_MIN;
    int64_t to_ns = INT64_MAX;
    // A frame belongs to the range if it ends in it.
    [[nodiscard]] bool holds(int64_t frame_end_ns) const {
      return frame_end_ns >= from_ns && frame_end_ns <= to_ns;
    }
  };

  // A time of day is its first occurrence within the file. Throws UsageError if the range runs backwards.
  [[nodiscard]] Bounds resolve(int64_t start_ns, int64_t end_ns) const;
};

}  // namespace kerntop
