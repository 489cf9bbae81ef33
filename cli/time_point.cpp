#include "cli/time_point.hpp"

#include <algorithm>
#include <ctime>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

using PointKind = TimePoint::Kind;

constexpr std::string_view kDecimalDigits = "0123456789";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// A date and a time of day, as far as they have been read.
struct Written {
  tm parts{};
  int64_t fraction_ns = 0;
  int64_t precision_ns = kSecond;
  std::optional<int64_t> zone;
  std::string date;

  // Reads ".25" or ",25", and returns what follows.
  const char* read_fraction(const char* text) {
    if ((*text != '.' && *text != ',') || !is_digit(text[1])) return text;
    for (++text; is_digit(*text); ++text) fraction_ns += (*text - '0') * (precision_ns /= 10);
    return text;
  }

  // Reads "HH:MM[:SS[.fraction]]" and returns what follows, or null.
  const char* read_clock(const char* text) {
    const char* rest = strptime(text, "%H:%M", &parts);
    if (rest == nullptr || *rest != ':') return rest;
    rest = strptime(rest, ":%S", &parts);
    return rest != nullptr ? read_fraction(rest) : nullptr;
  }

  // A zone, a half of the day, or the year, which date(1) puts last.
  bool read_after_clock(const std::string& word) {
    tm offset{};
    tzset();
    if (word == "AM" || word == "PM") {
      if (parts.tm_hour > 12) return false;
      parts.tm_hour = parts.tm_hour % 12 + (word == "PM" ? 12 : 0);
    } else if (word.size() == 4 && word.find_first_not_of(kDecimalDigits) == std::string::npos) {
      date += " " + word;
    } else if (word == "UTC" || word == "GMT") {
      zone = zone.value_or(0);
    } else if (const char* rest = strptime(word.c_str(), "%z", &offset); rest != nullptr && *rest == '\0') {
      zone = offset.tm_gmtoff;
    } else if (word == tzname[0] || word == tzname[1]) {
      parts.tm_isdst = word == tzname[0] ? 0 : 1;
    } else {
      // Other zones' abbreviations are ambiguous, and matter only where no offset came before.
      return zone.has_value() && word.size() >= 3;
    }
    return true;
  }
};

std::optional<Written> split_off_clock(std::string text) {
  Written written;
  written.parts.tm_isdst = -1;
  // A web server's log has a colon between the year and the hour.
  if (const size_t colon = text.find(':'); colon != std::string::npos && colon >= 5 && text[colon - 5] == '/')
    text[colon] = ' ';
  const size_t colon = text.find(':');
  if (colon == std::string::npos) {
    written.date = text;
    return written;
  }
  if (colon == 0) return std::nullopt;
  const size_t start = text.find_last_not_of(kDecimalDigits, colon - 1) + 1;
  written.date = text.substr(0, start > 0 && text[start - 1] == 'T' ? start - 1 : start);
  const char* rest = written.read_clock(text.c_str() + start);
  if (rest == nullptr) return std::nullopt;
  for (const std::string& word : split(rest, " ,")) {
    if (!written.read_after_clock(word)) return std::nullopt;
  }
  return written;
}

// None of these can be mistaken for another, as 01/02/2026 could.
bool read_date(const std::string& text, std::initializer_list<const char*> formats, tm& parts) {
  for (const char* format : formats) {
    for (const std::string weekday : {"", "%a "}) {
      tm read = parts;
      const char* rest = strptime(text.c_str(), (weekday + format).c_str(), &read);
      if (rest == nullptr || *rest != '\0' || read.tm_year < 69 || read.tm_year > 300) continue;
      tm normal = read;
      timegm(&normal);
      parts = read;
      return normal.tm_mday == read.tm_mday;
    }
  }
  return false;
}

bool read_relative_date(const std::string& word, int64_t now_ns, tm& parts) {
  if (word != "TODAY" && word != "YESTERDAY") return false;
  const time_t now = now_ns / kSecond;
  tm today{};
  localtime_r(&now, &today);
  parts.tm_year = today.tm_year;
  parts.tm_mon = today.tm_mon;
  parts.tm_mday = today.tm_mday - (word == "YESTERDAY" ? 1 : 0);
  return true;
}

std::optional<TimePoint> parse_calendar(const std::string& text, int64_t now_ns) {
  std::optional<Written> written = split_off_clock(text);
  if (!written || text.empty()) return std::nullopt;
  tm& parts = written->parts;
  const auto point = [&](PointKind kind, int64_t seconds) {
    return TimePoint{kind, seconds * kSecond + written->fraction_ns, written->precision_ns, written->zone};
  };
  const std::string date = join(split(written->date, " ,"), " ");
  if (date.empty())
    return point(PointKind::time_of_day, (parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec);
  if (read_relative_date(date, now_ns, parts) ||
      read_date(date, {"%Y-%m-%d", "%Y/%m/%d", "%b %d %Y", "%d %b %Y", "%d/%b/%Y", "%d-%b-%Y"}, parts))
    return point(PointKind::absolute,
                 written->zone ? timegm(&parts) - written->zone.value_or(0) : mktime(&parts));
  parts.tm_year = TimePoint::kAnyLeapYear - 1900;
  if (read_date(date, {"%b %d", "%d %b"}, parts)) return point(PointKind::time_of_year, timegm(&parts));
  return std::nullopt;
}

// In seconds, or in the milliseconds, microseconds or nanoseconds of dashboards and journals.
std::optional<TimePoint> parse_epoch(std::string text) {
  constexpr size_t kSecondsDigits = 10;
  if (text.starts_with('@')) text.erase(0, 1);
  const size_t digits = std::min(text.find_first_not_of(kDecimalDigits), text.size());
  if (digits < kSecondsDigits || digits > kSecondsDigits + 9 || (digits - kSecondsDigits) % 3 != 0 ||
      text[0] > '8')
    return std::nullopt;
  if (digits > kSecondsDigits) text.insert(kSecondsDigits, ".");
  Written written;
  if (*written.read_fraction(text.c_str() + kSecondsDigits) != '\0') return std::nullopt;
  return TimePoint{PointKind::absolute, std::stoll(text) * kSecond + written.fraction_ns,
                   written.precision_ns};
}

std::optional<int64_t> parse_length(const std::string& text) {
  if (text.empty() || !is_digit(text[0])) return std::nullopt;
  if (text.find_first_not_of("0.SMHD") == std::string::npos) return 0;
  try {
    return parse_seconds(text);
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

std::optional<TimePoint> parse_any(const std::string& text, int64_t now_ns) {
  constexpr std::string_view kAgo = " AGO";
  if (text == "NOW") return TimePoint{PointKind::absolute, now_ns};
  if (text.ends_with(kAgo)) {
    const auto length = parse_length(text.substr(0, text.size() - kAgo.size()));
    return length ? std::optional(TimePoint{PointKind::absolute, now_ns - *length}) : std::nullopt;
  }
  if (text.starts_with('+') || text.starts_with('-')) {
    const auto length = parse_length(text.substr(1));
    const PointKind kind = text[0] == '+' ? PointKind::from_start : PointKind::from_end;
    return length ? std::optional(TimePoint{kind, *length}) : std::nullopt;
  }
  const std::optional<TimePoint> epoch = parse_epoch(text);
  return epoch ? epoch : parse_calendar(text, now_ns);
}

}  // namespace

TimePoint parse_time_point(const std::string& text, int64_t now_ns) {
  const std::optional<TimePoint> point = parse_any(upper(join(split(text, " \t\r\n[]\"'"), " ")), now_ns);
  if (!point) {
    fail<UsageError>(
        "'{}' is not a time such as 2026-12-25 03:00:00 UTC (or +01:00), Dec 25 03:00, 03:00, "
        "5 minutes ago, +90s or -5m",
        text);
  }
  return *point;
}

}  // namespace kerntop
