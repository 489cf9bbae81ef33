#include "collectors/waits/flow_watch.hpp"

#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

TEST_CASE("a full channel has stopped only when its reader is seen to stand still") {
  FlowWatch flows;
  const auto stopped = [&](uint64_t channel, uint64_t progress, int64_t second) {
    return flows.judge({channel, progress, true, kSecond}, second * kSecond).has_stopped;
  };
  CHECK((!stopped(1, 7, 100) && stopped(1, 7, 101)));
  for (int64_t second = 100; second < 130; ++second)
    CHECK(!stopped(2, static_cast<uint64_t>(second + 1) / 3, second));
  CHECK(stopped(2, 43, 135));
}

}  // namespace
}  // namespace kerntop
