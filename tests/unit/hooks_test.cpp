#include "collectors/loading/hooks.hpp"

#include "base/failure.hpp"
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
  CHECK(hooks.spent_ns() == 50);

  has_descriptors = false;
  SECTION("for the budget") { hook->allow(false); }
  SECTION("when its last lease ends") { lease.reset(); }
  CHECK_FALSE(is_on);
}

}  // namespace
}  // namespace kerntop
