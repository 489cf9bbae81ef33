#pragma once

#include "cli/time_point.hpp"
#include "model/frame_store.hpp"

namespace kerntop {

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

  // Throws UsageError if the range runs backwards, or the file has a time of day on several days.
  [[nodiscard]] Bounds resolve(int64_t start_ns, int64_t end_ns) const;
  // The frames in the range, and within `duration_ns` of its start unless that is 0. Offsets and the duration
  // go by the frames' intervals, which no step of the wall clock disturbs. Where either end may be the time
  // of an event, such as an OOM kill, the range begins or ends with the frame that has the event.
  [[nodiscard]] std::vector<size_t> select(const std::vector<FrameSummary>& frames,
                                           int64_t duration_ns) const;
  [[nodiscard]] bool counts_from_end() const;

 private:
  // The bounds by the wall clock, which offsets do not set.
  [[nodiscard]] Bounds with_events(const Bounds& typed, const std::vector<FrameSummary>& frames) const;
};

}  // namespace kerntop
