#include "cli/time_range.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>

#include "base/failure.hpp"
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

std::optional<TimePoint> parse_offset(const char* text) {
  double seconds = 0;
  do {
    if (!is_digit(*text)) return std::nullopt;
    char* unit = nullptr;
    const double amount = std::strtod(text, &unit);
    const size_t index = std::string_view("smhd").find(*unit == '\0' ? 's' : *unit);
    if (index == std::string::npos) return std::nullopt;
    seconds += amount * (index == 3 ? 86400 : std::pow(60.0, static_cast<double>(index)));
    text = *unit == '\0' ? unit : unit + 1;
  } while (*text != '\0');
  if (seconds > 1e9) return std::nullopt;
  return TimePoint{TimePoint::Kind::from_start, std::llround(seconds * kSecond)};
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

}  // namespace

TimePoint parse_time_point(const std::string& text) {
  std::optional<TimePoint> point =
      text.starts_with('+') ? parse_offset(text.c_str() + 1) : parse_date(text.c_str());
  if (!point) point = parse_time_of_day(text.c_str());
  if (!point) fail<UsageError>("'{}' is not a time such as 2026-12-25T03:00:00Z, 03:00 or +90s", text);
  return *point;
}

TimeRange::Bounds TimeRange::resolve(int64_t start_ns, int64_t end_ns) const {
  constexpr int64_t kLatest = INT64_MAX / 2;
  start_ns = std::min(start_ns, kLatest);
  Bounds bounds;
  if (from) {
    bounds.from_ns = from->ns + (from->kind == TimePoint::Kind::from_start ? start_ns : 0);
    if (from->kind == TimePoint::Kind::time_of_day) {
      const int64_t today = on_day_of(start_ns, 0, from->ns);
      const int64_t tomorrow = on_day_of(start_ns, 1, from->ns);
      bounds.from_ns = today < start_ns && tomorrow <= end_ns ? tomorrow : today;
    }
  }
  if (to) {
    bounds.to_ns = to->ns + (to->kind == TimePoint::Kind::from_start ? start_ns : 0);
    if (to->kind == TimePoint::Kind::time_of_day) {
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

}  // namespace kerntop
