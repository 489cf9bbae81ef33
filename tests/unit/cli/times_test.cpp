#include "base/failure.hpp"
#include "cli/option_table.hpp"
#include "cli/time_range.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

// 2026-12-26T09:59:31Z
constexpr int64_t kMoment = 1'798'279'171 * kSecond;
constexpr int64_t kHour = 3600 * kSecond;

// Where a time falls in a file of the two hours around that moment, which is also the present.
int64_t placed(const std::string& text) {
  return TimeRange{parse_time_point(text, kMoment), {}}.resolve(kMoment - kHour, kMoment + kHour).from_ns;
}

}  // namespace

TEST_CASE("times are taken as logs and tools print them") {
  for (const char* text :
       {"2026-12-26 09:59:31 UTC", "Sat 2026-12-26 09:59:31 UTC", "2026-12-26t09:59:31z",
        "2026-12-26 10:59:31 +0100 CET", "Sat Dec 26 09:59:31 AM UTC 2026", "Dec 26 09:59:31 GMT",
        "Sat, 26 Dec 2026 04:59:31 -0500", "[26/Dec/2026:09:59:31 +0000]", "09:59:31Z", "1798279171",
        "@1798279171.000", "1798279171000", "now"}) {
    CAPTURE(text);
    CHECK(placed(text) == kMoment);
  }
  for (const char* local :
       {"%b %e %T", "[%a %b %e %T %Y]", "%Y/%m/%d %T", "%F %T %Z", "today %T", "%F %T,000"}) {
    CAPTURE(local);
    CHECK(placed(format_local(kMoment, local)) == kMoment);
  }
  CHECK(placed("5 minutes ago") == kMoment - 300 * kSecond);
  CHECK(placed("1 hour 1s ago") == kMoment - kHour - kSecond);
  CHECK(placed("yesterday") == placed(format_local(kMoment - 24 * kHour, "%F")));
  CHECK(placed("Jan 1 00:00 UTC") == placed("2027-01-01T00:00Z"));
  for (const char* wrong :
       {"01/02/2026", "2026-12-26 09:59:31 XYZT", "Feb 30 10:00", "12345", "ago", ":", "13:00 PM"})
    CHECK_THROWS_AS(parse_time_point(wrong), UsageError);
}

TEST_CASE("an event's own time, in whole seconds or not, selects the frame that has it") {
  // The kill is at 31.7 s, and frames end at 30.3 s, 31.3 s and so on.
  std::vector<FrameSummary> frames(5);
  for (size_t index = 0; index < frames.size(); ++index) {
    const int64_t end_ns = kMoment + static_cast<int64_t>(index) * kSecond - 700 * kMillisecond;
    frames[index] = {.time_ns = end_ns, .interval_ns = kSecond, .has_events = index == 2};
  }
  using Chosen = std::vector<size_t>;
  for (const char* text : {"2026-12-26T09:59:31Z", "09:59:31Z", "2026-12-26T09:59:31.700Z"}) {
    const TimePoint kill = parse_time_point(text);
    CHECK(TimeRange{kill, {}}.select(frames, 0) == Chosen{2, 3, 4});
    CHECK(TimeRange{{}, kill}.select(frames, 0) == Chosen{0, 1, 2});
    CHECK(TimeRange{kill, kill}.select(frames, 0) == Chosen{2});
  }
  const TimePoint end_of_frame = parse_time_point("2026-12-26T09:59:31.300Z");
  CHECK(TimeRange{end_of_frame, end_of_frame}.select(frames, 0) == Chosen{1});
}

TEST_CASE("sizes are taken as Kubernetes writes them too") {
  for (const char* text : {"500M", "500Mi", "500MiB", "500 mb"})
    CHECK(parse_size(text) == int64_t{500} << 20U);
  for (const char* wrong : {"500i", "500Bi", "Mi"}) CHECK_THROWS_AS(parse_size(wrong), UsageError);
}

}  // namespace kerntop
