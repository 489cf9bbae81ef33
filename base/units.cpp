#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ctime>
#include <span>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

struct Scale {
  const char* suffix;
  double next;  // how many of these make one of the next
};

std::string scaled(double amount, std::span<const Scale> scales) {
  size_t step = 0;
  while (step + 1 < scales.size() && amount >= 999.5) amount /= scales[step++].next;
  const bool whole = amount >= 99.95 || (step == 0 && amount == std::floor(amount));
  return fmt::format("{:.{}f}{}", amount, whole ? 0 : 1, amount == 0 ? "" : scales[step].suffix);
}

std::string format_amount(Unit unit, double amount) {
  if (amount < 0) return "-" + format_amount(unit, -amount);
  static constexpr std::array<Scale, 7> kCounts{
      {{"", 1e3}, {"k", 1e3}, {"M", 1e3}, {"G", 1e3}, {"T", 1e3}, {"P", 1e3}, {"E", 1}}};
  static constexpr std::array<Scale, 7> kBytes{
      {{"B", 1024}, {"K", 1024}, {"M", 1024}, {"G", 1024}, {"T", 1024}, {"P", 1024}, {"E", 1}}};
  static constexpr std::array<Scale, 8> kTimes{
      {{"ns", 1e3}, {"us", 1e3}, {"ms", 1e3}, {"s", 60}, {"m", 60}, {"h", 24}, {"d", 365}, {"y", 1}}};
  if (unit == Unit::nanoseconds) return scaled(amount, kTimes);
  return scaled(amount, unit == Unit::bytes ? kBytes : kCounts);
}

std::string format_calendar(const tm& parts, const char* format) {
  std::array<char, 64> text{};
  return {text.data(), strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace

std::string format_value(Unit unit, Value value) {
  return value == kUnknown ? "-" : format_amount(unit, static_cast<double>(value));
}

std::string format_duration(Value nanoseconds) { return format_value(Unit::nanoseconds, nanoseconds); }

std::string format_age(Value nanoseconds) {
  const Value minutes = nanoseconds / (60 * kSecond);
  const Value hours = minutes / 60;
  if (minutes < 2) return format_duration(nanoseconds);
  if (hours < 1) return fmt::format("{}m", minutes);
  return hours < 48 ? fmt::format("{}h{}m", hours, minutes % 60)
                    : fmt::format("{}d{}h", hours / 24, hours % 24);
}

std::string format_rate(Unit unit, Value value, int64_t interval_ns) {
  if (value == kUnknown || interval_ns <= 0) return "-";
  const double rate = static_cast<double>(value) * kSecond / static_cast<double>(interval_ns);
  return format_amount(unit, std::abs(rate) >= 0.95 ? std::round(rate) : rate);
}

std::string format_percent(Value part, Value whole) {
  if (part == kUnknown || whole <= 0) return "-";
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return fmt::format("{:.{}f}%", percent, percent < 9.95 ? 1 : 0);
}

std::string format_utc(int64_t time_ns, int digits) {
  const time_t seconds = time_ns / kSecond;
  tm parts{};
  gmtime_r(&seconds, &parts);
  const std::string fraction = fmt::format(".{:09}", time_ns % kSecond);
  return format_calendar(parts, "%FT%T") +
         fraction.substr(0, digits == 0 ? 0 : static_cast<size_t>(digits) + 1) + "Z";
}

std::string format_local(int64_t time_ns, const char* format) {
  const time_t seconds = time_ns / kSecond;
  tm parts{};
  localtime_r(&seconds, &parts);
  return format_calendar(parts, format);
}

int64_t parse_seconds(const std::string& text) {
  constexpr double kLongest = 1e9;
  constexpr std::array<std::pair<std::string_view, double>, 7> kUnits{{{"  ", 1},
                                                                       {" MS MSEC ", 1e-3},
                                                                       {" S SEC SECS SECOND SECONDS ", 1},
                                                                       {" M MIN MINS MINUTE MINUTES ", 60},
                                                                       {" H HR HRS HOUR HOURS ", 3600},
                                                                       {" D DAY DAYS ", 86400},
                                                                       {" W WEEK WEEKS ", 7 * 86400}}};
  const std::string plain = upper(join(split(text, " \t\r\n"), " "));
  double seconds = 0;
  for (const char* at = plain.c_str(); *at != '\0' && seconds >= 0;) {
    double amount = 0;
    const auto [end, error] = std::from_chars(at, plain.c_str() + plain.size(), amount);
    const char* unit_begin = end + std::strspn(end, " ");
    const std::string_view unit(unit_begin, std::strcspn(unit_begin, " 0123456789."));
    const auto* known = std::find_if(kUnits.begin(), kUnits.end(), [&](const auto& each) {
      return each.first.find(fmt::format(" {} ", unit)) != std::string::npos;
    });
    // A bare number must stand alone, since "1m30" and "1 5" could mean several things.
    const bool valid = error == std::errc() && amount >= 0 && known != kUnits.end() &&
                       (!unit.empty() || (at == plain.c_str() && *end == '\0'));
    seconds = valid ? seconds + amount * known->second : -1;
    at = unit.end() + std::strspn(unit.end(), " ");
  }
  if (!(seconds >= 1e-6 && seconds <= kLongest))
    fail<UsageError>("'{}' is not a positive number of seconds or a time, such as 5, 0.5, 500ms or 5m", text);
  return std::llround(seconds * kSecond);
}

int64_t parse_delay(const std::string& text) {
  const int64_t delay_ns = parse_seconds(text);
  if (delay_ns < 100 * kMillisecond)
    fail<UsageError>("{} is too short; the shortest interval is 0.1 seconds", text);
  return delay_ns;
}

}  // namespace kerntop
