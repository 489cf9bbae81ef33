#include "cli/time_range.hpp"

#include <algorithm>
#include <ctime>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Reads "HH:MM[:SS[.fraction]]" and returns what follows, or null.
const char* read_clock(const char* text, tm& parts, int64_t& fraction_ns) {
  const char* rest = strptime(text, "%H:%M", &parts);
  if (rest == nullptr || *rest != ':') return rest;
  rest = strptime(rest, ":%S", &parts);
  if (rest == nullptr || *rest != '.') return rest;
  int64_t place = kSecond;
  for (++rest; is_digit(*rest); ++rest) fraction_ns += (*rest - '0') * (place /= 10);
  return rest;
}

std::optional<TimePoint> parse_offset(const std::string& text) {
  const auto kind = text[0] == '+' ? TimePoint::Kind::from_start : TimePoint::Kind::from_end;
  if (!is_digit(text[1])) return std::nullopt;
  if (text.find_first_not_of("0.smhd", 1) == std::string::npos) return TimePoint{kind, 0};
  try {
    return TimePoint{kind, parse_seconds(text.substr(1))};
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

std::optional<TimePoint> parse_date(const char* text) {
  tm parts{};
  int64_t fraction_ns = 0;
  const char* rest = strptime(text, "%Y-%m-%d", &parts);
  if (rest != nullptr && (*rest == 'T' || *rest == ' ')) rest = read_clock(rest + 1, parts, fraction_ns);
  const bool has_zone = rest != nullptr && *rest != '\0';
  if (has_zone) rest = strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0' || parts.tm_year < 69 || parts.tm_year > 300) return std::nullopt;
  const int day = parts.tm_mday;
  const int64_t zone_offset = parts.tm_gmtoff;
  parts.tm_isdst = -1;
  const int64_t seconds = has_zone ? timegm(&parts) - zone_offset : mktime(&parts);
  if (parts.tm_mday != day) return std::nullopt;
  return TimePoint{TimePoint::Kind::absolute, seconds * kSecond + fraction_ns};
}

std::optional<TimePoint> parse_time_of_day(const char* text) {
  tm parts{};
  int64_t fraction_ns = 0;
  const char* rest = read_clock(text, parts, fraction_ns);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  return TimePoint{TimePoint::Kind::time_of_day,
                   ((parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec) * kSecond + fraction_ns};
}

int64_t on_day_of(int64_t time_ns, int days_later, int64_t since_midnight_ns) {
  const time_t seconds = time_ns / kSecond;
  tm parts{};
  localtime_r(&seconds, &parts);
  const auto clock = static_cast<int>(since_midnight_ns / kSecond);
  parts = {clock % 60,
           clock / 60 % 60,
           clock / 3600,
           parts.tm_mday + days_later,
           parts.tm_mon,
           parts.tm_year,
           0,
           0,
           -1,
           0,
           nullptr};
  return mktime(&parts) * kSecond + since_midnight_ns % kSecond;
}

void require_one_day(const char* option, const TimePoint& point, int64_t start_ns, int64_t end_ns) {
  constexpr size_t kMostListed = 8;
  std::vector<std::string> days;
  for (int day = 0; days.size() <= kMostListed && on_day_of(start_ns, day, point.ns) <= end_ns; ++day) {
    if (const int64_t time_ns = on_day_of(start_ns, day, point.ns); time_ns >= start_ns)
      days.push_back(format_local(time_ns, "%F"));
  }
  if (days.size() < 2) return;
  if (days.size() > kMostListed) days.back() = "later";
  fail<UsageError>("{0}: the file has that time on {1}; give the day too, as in {0} {2}T{3}", option,
                   join(days, ", "), days[0], format_local(on_day_of(start_ns, 0, point.ns), "%T"));
}

bool is_offset(const std::optional<TimePoint>& point) {
  return point && (point->kind == TimePoint::Kind::from_start || point->kind == TimePoint::Kind::from_end);
}

int64_t place_of(const TimePoint& point, int64_t start_ns, int64_t end_ns) {
  if (point.kind == TimePoint::Kind::from_end) return end_ns - point.ns;
  return point.ns + (point.kind == TimePoint::Kind::from_start ? start_ns : 0);
}

}  // namespace

TimePoint parse_time_point(const std::string& text) {
  std::optional<TimePoint> point =
      text.starts_with('+') || text.starts_with('-') ? parse_offset(text) : parse_date(text.c_str());
  if (!point) point = parse_time_of_day(text.c_str());
  if (!point) fail<UsageError>("'{}' is not a time such as 2026-12-25T03:00:00Z, 03:00, +90s or -5m", text);
  return *point;
}

TimeRange::Bounds TimeRange::resolve(int64_t start_ns, int64_t end_ns) const {
  constexpr int64_t kLatest = INT64_MAX / 2;
  start_ns = std::min(start_ns, kLatest);
  end_ns = std::min(end_ns, kLatest);
  Bounds bounds;
  if (from) {
    bounds.from_ns = place_of(*from, start_ns, end_ns);
    if (from->kind == TimePoint::Kind::time_of_day) {
      require_one_day("--from", *from, start_ns, end_ns);
      const int64_t today = on_day_of(start_ns, 0, from->ns);
      const int64_t tomorrow = on_day_of(start_ns, 1, from->ns);
      bounds.from_ns = today < start_ns && tomorrow <= end_ns ? tomorrow : today;
    }
  }
  if (to) {
    bounds.to_ns = place_of(*to, start_ns, end_ns);
    if (to->kind == TimePoint::Kind::time_of_day) {
      if (!from) require_one_day("--to", *to, start_ns, end_ns);
      const int64_t after = std::clamp(bounds.from_ns, start_ns, kLatest);
      const int64_t today = on_day_of(after, 0, to->ns);
      const bool file_passes_midnight = on_day_of(after, 1, 0) <= end_ns;
      bounds.to_ns = today < after && file_passes_midnight ? on_day_of(after, 1, to->ns) : today;
    }
    // Times are printed to the millisecond, and a frame's own time must include it.
    bounds.to_ns += kMillisecond - 1;
  }
  if (bounds.from_ns > bounds.to_ns)
    fail<UsageError>("--from is {}, after --to at {}", format_utc(bounds.from_ns, 0),
                     format_utc(bounds.to_ns, 0));
  return bounds;
}

bool TimeRange::counts_from_end() const {
  return (from && from->kind == TimePoint::Kind::from_end) || (to && to->kind == TimePoint::Kind::from_end);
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
  const Bounds wall{is_offset(from) ? INT64_MIN : by_wall.from_ns, is_offset(to) ? INT64_MAX : by_wall.to_ns};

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
