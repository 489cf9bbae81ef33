#include "cli/time_range.hpp"

#include <algorithm>
#include <ctime>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

// Times are printed to the millisecond, and a range that ends at a frame's own time must include it.
constexpr int64_t kRestOfMillisecond = kMillisecond - 1;

// The calendar at that moment, in the point's zone.
tm calendar_of(int64_t time_ns, const TimePoint& point) {
  const time_t seconds = time_ns / kSecond + point.zone.value_or(0);
  tm parts{};
  point.zone ? gmtime_r(&seconds, &parts) : localtime_r(&seconds, &parts);
  return parts;
}

int64_t moment_of(tm parts, const TimePoint& point) {
  parts.tm_isdst = -1;
  return (point.zone ? timegm(&parts) - *point.zone : mktime(&parts)) * kSecond + point.ns % kSecond;
}

int64_t on_day_of(int64_t time_ns, int days_later, const TimePoint& time_of_day) {
  tm parts = calendar_of(time_ns, time_of_day);
  const auto clock = static_cast<int>(time_of_day.ns / kSecond);
  parts.tm_mday += days_later;
  parts.tm_hour = clock / 3600;
  parts.tm_min = clock / 60 % 60;
  parts.tm_sec = clock % 60;
  return moment_of(parts, time_of_day);
}

// A log that gives no year means the one that brings its date nearest to the file.
int64_t in_nearest_year(const TimePoint& point, int64_t near_ns) {
  tm parts = calendar_of(point.ns, {.zone = 0});
  int64_t nearest_ns = 0;
  for (const int years_later : {-1, 0, 1}) {
    parts.tm_year = calendar_of(near_ns, point).tm_year + years_later;
    const int64_t time_ns = moment_of(parts, point);
    if (years_later == -1 || std::abs(time_ns - near_ns) < std::abs(nearest_ns - near_ns))
      nearest_ns = time_ns;
  }
  return nearest_ns;
}

void require_one_day(const char* option, const TimePoint& point, int64_t start_ns, int64_t end_ns) {
  constexpr size_t kMostListed = 8;
  std::vector<std::string> days;
  for (int day = 0; days.size() <= kMostListed && on_day_of(start_ns, day, point) <= end_ns; ++day) {
    if (const int64_t time_ns = on_day_of(start_ns, day, point); time_ns >= start_ns)
      days.push_back(format_local(time_ns, "%F"));
  }
  if (days.size() < 2) return;
  if (days.size() > kMostListed) days.back() = "later";
  fail<UsageError>("{0}: the file has that time on {1}; give the day too, as in {0} {2}T{3}", option,
                   join(days, ", "), days[0], format_local(on_day_of(start_ns, 0, point), "%T"));
}

bool is_offset(const std::optional<TimePoint>& point) {
  return point && (point->kind == TimePoint::Kind::from_start || point->kind == TimePoint::Kind::from_end);
}

int64_t place_of(const TimePoint& point, int64_t start_ns, int64_t end_ns) {
  if (point.kind == TimePoint::Kind::time_of_year) return in_nearest_year(point, start_ns);
  if (point.kind == TimePoint::Kind::from_end) return end_ns - point.ns;
  return point.ns + (point.kind == TimePoint::Kind::from_start ? start_ns : 0);
}

// Those that cover some of what a typed time may mean.
std::vector<size_t> frames_with_events(const std::vector<FrameSummary>& frames, int64_t time_ns,
                                       int64_t precision_ns) {
  std::vector<size_t> found;
  for (size_t index = 0; index < frames.size(); ++index) {
    const FrameSummary& frame = frames[index];
    // A frame's own time, which is printed to the millisecond, means that frame.
    if (precision_ns < kSecond && frame.time_ns / kMillisecond == time_ns / kMillisecond) return {};
    if (frame.has_events && frame.time_ns >= time_ns &&
        frame.time_ns - frame.interval_ns < time_ns + precision_ns)
      found.push_back(index);
  }
  return found;
}

}  // namespace

TimeRange::Bounds TimeRange::resolve(int64_t start_ns, int64_t end_ns) const {
  constexpr int64_t kLatest = INT64_MAX / 2;
  start_ns = std::min(start_ns, kLatest);
  end_ns = std::min(end_ns, kLatest);
  Bounds bounds;
  if (from) {
    bounds.from_ns = place_of(*from, start_ns, end_ns);
    if (from->kind == TimePoint::Kind::time_of_day) {
      require_one_day("--from", *from, start_ns, end_ns);
      const int64_t today = on_day_of(start_ns, 0, *from);
      const int64_t tomorrow = on_day_of(start_ns, 1, *from);
      bounds.from_ns = today < start_ns && tomorrow <= end_ns ? tomorrow : today;
    }
  }
  if (to) {
    bounds.to_ns = place_of(*to, start_ns, end_ns);
    if (to->kind == TimePoint::Kind::time_of_day) {
      if (!from) require_one_day("--to", *to, start_ns, end_ns);
      const int64_t after = std::clamp(bounds.from_ns, start_ns, kLatest);
      const int64_t today = on_day_of(after, 0, *to);
      const bool file_passes_midnight = on_day_of(after, 1, {.zone = to->zone}) <= end_ns;
      bounds.to_ns = today < after && file_passes_midnight ? on_day_of(after, 1, *to) : today;
    }
    bounds.to_ns += kRestOfMillisecond;
  }
  if (bounds.from_ns > bounds.to_ns)
    fail<UsageError>("--from is {}, after --to at {}", format_utc(bounds.from_ns, 0),
                     format_utc(bounds.to_ns, 0));
  return bounds;
}

bool TimeRange::counts_from_end() const {
  return (from && from->kind == TimePoint::Kind::from_end) || (to && to->kind == TimePoint::Kind::from_end);
}

TimeRange::Bounds TimeRange::with_events(const Bounds& typed, const std::vector<FrameSummary>& frames) const {
  Bounds bounds;
  if (from && !is_offset(from)) {
    bounds.from_ns = typed.from_ns;
    const std::vector<size_t> eventful = frames_with_events(frames, typed.from_ns, from->precision_ns);
    if (!eventful.empty()) bounds.from_ns = frames[eventful.front()].time_ns;
  }
  if (to && !is_offset(to)) {
    bounds.to_ns = typed.to_ns;
    for (const size_t index : frames_with_events(frames, typed.to_ns - kRestOfMillisecond, to->precision_ns))
      bounds.to_ns = std::max(bounds.to_ns, frames[index].time_ns);
  }
  return bounds;
}

std::vector<size_t> TimeRange::select(const std::vector<FrameSummary>& frames, int64_t duration_ns) const {
  // The times that the frames would have had, had nobody set the clock.
  const int64_t start_ns = std::max<int64_t>(frames[0].time_ns - frames[0].interval_ns, 0);
  std::vector<int64_t> steady_ns{frames[0].time_ns};
  for (size_t index = 1; index < frames.size(); ++index) {
    const int64_t pause_ns = frames[index].resumes ? frames[index].time_ns - frames[index - 1].time_ns : 0;
    steady_ns.push_back(saturating_sum(steady_ns.back(), std::max(pause_ns, frames[index].interval_ns)));
  }
  const Bounds by_wall =
      resolve(start_ns, is_offset(from) && is_offset(to) ? steady_ns.back() : frames.back().time_ns);
  Bounds steady = TimeRange{is_offset(from) ? from : std::nullopt, is_offset(to) ? to : std::nullopt}.resolve(
      start_ns, steady_ns.back());
  const Bounds wall = with_events(by_wall, frames);

  std::vector<size_t> chosen;
  for (size_t index = 0; index < frames.size(); ++index) {
    if (!wall.holds(frames[index].time_ns) || !steady.holds(steady_ns[index])) continue;
    if (chosen.empty() && duration_ns != 0) {
      const int64_t into_range_ns = frames[index].time_ns - std::max(wall.from_ns, start_ns);
      const int64_t began_ns =
          from && !is_offset(from) ? steady_ns[index] - into_range_ns : std::max(steady.from_ns, start_ns);
      // Ticks come a little after they are due.
      steady.to_ns = std::min(steady.to_ns, saturating_sum(began_ns, duration_ns + 10 * kMillisecond));
      if (!steady.holds(steady_ns[index])) break;
    }
    chosen.push_back(index);
  }
  return chosen;
}

}  // namespace kerntop
