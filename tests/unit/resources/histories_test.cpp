#include <csignal>
#include <functional>
#include <random>

#include "collectors/resources/failures.hpp"
#include "collectors/resources/trend.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

std::optional<Growth> growth_of(int seconds, const std::function<Value(Value)>& value_at) {
  Trend trend;
  for (int second = 0; second <= seconds; ++second) trend.add((second + 1) * kSecond, value_at(second));
  return trend.growth();
}

Failures failing(const std::string& name, int times, Failures::Ending ending, Value good_ones = 0) {
  Failures failures(name);
  for (int second = 1; second <= times; ++second) failures.add(second * kSecond, 1 + good_ones, 1, ending);
  return failures;
}

constexpr Failures::Ending exit_status(int status) { return {status << 8}; }

}  // namespace

TEST_CASE("steady growth has its rate, through noise, steps and hours") {
  std::mt19937 random(7);
  const auto per_second = [](const std::optional<Growth>& growth) {
    return growth.value_or(Growth{0, 1}).per_hour() / 3600;
  };
  CHECK(per_second(growth_of(1, [](Value second) { return 1000 * second; })) == 1000);
  CHECK(std::abs(per_second(growth_of(
                     60, [&](Value second) { return 1000 * second + static_cast<Value>(random() % 3000); })) -
                 1000) < 100);
  CHECK(std::abs(per_second(growth_of(62, [](Value second) { return second / 5 * 5000; })) - 1000) < 100);
  const Growth long_one = growth_of(10'000, [](Value second) { return 1000 * second; }).value_or(Growth());
  CHECK(long_one.span_ns == 10'000 * kSecond);
  CHECK(long_one.time_for_ns(50'000) == 50 * kSecond);
  CHECK(std::abs(
            per_second(growth_of(300, [](Value second) { return 1000 * std::max<Value>(second - 280, 0); })) -
            1000) < 300);
}

TEST_CASE("one step, a sawtooth and growth that has ended are no growth") {
  for (int seconds = 2; seconds < 90; ++seconds) {
    for (int step = 1; step <= seconds; ++step)
      CHECK_FALSE(growth_of(seconds, [&](Value second) { return second >= step ? 1000 : 0; }));
  }
  CHECK_FALSE(growth_of(60, [](Value second) { return 1000 * (second % 3); }));
  CHECK_FALSE(growth_of(30, [](Value second) { return 1000 * std::min<Value>(second, 20); }));
  CHECK_FALSE(growth_of(1000, [](Value second) { return 1000 * std::min<Value>(second, 960); }));
}

TEST_CASE("a program that fails again and again loops, until it stops") {
  CHECK(failing("app", 3, exit_status(1)).loops(4 * kSecond));
  CHECK(failing("sh", 3, exit_status(3)).loops(4 * kSecond));
  CHECK(failing("app", 3, {SIGKILL}).loops(4 * kSecond));
  CHECK(failing("worker", 3, {SIGSEGV, true}, 10).loops(4 * kSecond));
  CHECK(failing("grep", 3, {SIGSEGV}).loops(4 * kSecond));
  CHECK_FALSE(failing("app", 2, {SIGSEGV}).loops(3 * kSecond));
  CHECK_FALSE(failing("app", 3, {SIGSEGV}).loops(60 * kSecond));
}

TEST_CASE("verdicts, builds and requests to end are no crash loop") {
  CHECK_FALSE(failing("grep", 50, exit_status(1)).loops(50 * kSecond));
  CHECK_FALSE(failing("cc1plus", 50, exit_status(1)).loops(50 * kSecond));
  CHECK_FALSE(failing("bash", 50, exit_status(1)).loops(50 * kSecond));
  CHECK_FALSE(failing("check.sh", 50, {1 << 8, true}).loops(50 * kSecond));
  CHECK_FALSE(failing("app", 50, exit_status(2), 1).loops(50 * kSecond));
  CHECK_FALSE(failing("app", 50, {SIGTERM}).loops(50 * kSecond));
  CHECK_FALSE(failing("yes", 50, {SIGPIPE}).loops(50 * kSecond));
}

}  // namespace kerntop
