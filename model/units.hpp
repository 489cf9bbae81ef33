#pragma once

#include "model/spec.hpp"

namespace kerntop {

constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kSecond = 1000 * kMillisecond;

// At most six columns, such as "4.1ms", "200M" or "12.3k"; "-" for kUnknown. Bytes go by 1024.
std::string format_value(Unit unit, Value value);
std::string format_duration(Value nanoseconds);
std::string format_rate(Unit unit, Value value, int64_t interval_ns);
std::string format_percent(Value part, Value whole);

// Such as 2026-12-25T10:00:01.000Z, with `digits` decimals.
std::string format_utc(int64_t time_ns, int digits = 3);
// In the local time zone, with a strftime format.
std::string format_local(int64_t time_ns, const char* format);

// Parses a positive number of seconds, such as "0.5". Throws UsageError.
int64_t parse_seconds(const std::string& text);
int64_t parse_delay(const std::string& text);

}  // namespace kerntop
