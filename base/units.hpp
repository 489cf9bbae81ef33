#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace kerntop {

// An amount of something, or kUnknown. Only changes can be negative.
using Value = int64_t;
constexpr Value kUnknown = std::numeric_limits<Value>::min();

// The numbers are part of the recording format.
enum class Unit : uint8_t { count, bytes, nanoseconds };

constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kSecond = 1000 * kMillisecond;

constexpr Value saturating_sum(Value left, Value right) {
  constexpr Value kLargest = std::numeric_limits<Value>::max();
  Value sum = 0;
  if (__builtin_add_overflow(left, right, &sum) || sum == kUnknown) return left < 0 ? -kLargest : kLargest;
  return sum;
}

// At most six columns and a sign, such as "4.1ms", "200M" or "12.3k"; "-" for kUnknown. Bytes go by 1024.
std::string format_value(Unit unit, Value value);
std::string format_duration(Value nanoseconds);
// The same, but in minutes, hours or days from two minutes on, such as "10m" or "2h5m".
std::string format_age(Value nanoseconds);
std::string format_rate(Unit unit, Value value, int64_t interval_ns);
std::string format_percent(Value part, Value whole);

// Such as 2026-12-25T10:00:01.000Z, with `digits` decimals.
std::string format_utc(int64_t time_ns, int digits = 3);
// In the local time zone, with a strftime format.
std::string format_local(int64_t time_ns, const char* format);

// Parses a positive length of time: seconds, such as "0.5", or with units, such as "500ms" or "1h30m".
// Throws UsageError.
int64_t parse_seconds(const std::string& text);
int64_t parse_delay(const std::string& text);

}  // namespace kerntop
