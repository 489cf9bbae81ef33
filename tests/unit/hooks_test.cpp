#include "collectors/loading/hooks.hpp"

#include "base/failure.hpp"
#include "collectors/loading/hook_costs.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

TEST_CASE("a hook whose meter cannot be read still comes off, and its cost is counted later") {
  Hooks hooks;
  bool is_on = false;
  bool has_descriptors = true;
  int64_t meter_ns = 1000;
  const HookPtr hook = hooks.add({"events", [&] { is_on = true; }, [&] { is_on = false; },
                                  [&] {
                                    if (!has_descriptors) fail("too many open files");
                                    return meter_ns;
                                  }});
  std::optional<HookLease> lease(hook);
  meter_ns += 50;
  has_descriptors = false;
  CHECK(hooks.spent_ns() == 0);
  has_descriptors = true;
  CHECK(hooks.spent_ns() >= 50);
  CHECK(hooks.spent_ns() <= 200);

  has_descriptors = false;
  SECTION("for the budget") { hook->allow(false); }
  SECTION("when its last lease ends") { lease.reset(); }
  CHECK_FALSE(is_on);
}

TEST_CASE(
    "a hook that runs seldom costs four times its price, and one that never rests little more than it") {
  CHECK(hook_cost::with_cache_misses(kMillisecond, kSecond, 2) == 4 * kMillisecond);
  CHECK(hook_cost::with_cache_misses(500 * kMillisecond, kSecond, 2) == 540 * kMillisecond);
  CHECK(hook_cost::with_cache_misses(0, kSecond, 2) == 0);
}

}  // namespace
}  // namespace kerntop
