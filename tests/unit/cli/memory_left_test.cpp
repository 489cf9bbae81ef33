#include "collectors/machine/memory_left.hpp"

#include "tests/unit/fake_root.hpp"

namespace kerntop {
namespace {

constexpr int64_t kMega = 1 << 20U;

// 12M are available, and a database has 400M of the 420M of anonymous memory.
void fill_machine(const FakeRoot& root) {
  root.write(
      "/proc/meminfo",
      "MemAvailable: 12288 kB\nActive(anon): 409600 kB\nInactive(anon): 20480 kB\nSwapFree: 1048576 kB\n"
      "CommitLimit: 1000 kB\nCommitted_AS: 900 kB\n");
  root.write("/sys/fs/cgroup/cgroup.controllers", "memory\n");
  root.write("/sys/fs/cgroup/pods/memory.swap.max", "max\n");
  root.write("/sys/fs/cgroup/pods/db/memory.stat", "inactive_anon 0\nactive_anon 419430400\n");
}

}  // namespace

TEST_CASE("free swap counts only as far as somebody may be swapped out") {
  const FakeRoot root;
  fill_machine(root);
  const auto left = [&] { return MemoryLeft(root.path()).read().bytes / kMega; };
  CHECK(left() == 12 + 210);
  SECTION("a limit on swap") {
    root.write("/sys/fs/cgroup/pods/db/memory.swap.max", "0\n");
    CHECK(left() == 12 + 10);
  }
  SECTION("a limit that is nearly used up") {
    root.write("/sys/fs/cgroup/pods/db/memory.swap.max", std::to_string(100 * kMega));
    root.write("/sys/fs/cgroup/pods/db/memory.swap.current", std::to_string(80 * kMega));
    CHECK(left() == 12 + 20);
  }
  SECTION("protection") {
    root.write("/sys/fs/cgroup/pods/db/memory.min", std::to_string(500 * kMega));
    CHECK(left() == 12 + 10);
  }
  SECTION("a container, from which other cgroups cannot be seen") {
    root.write("/sys/fs/cgroup/cgroup.type", "domain\n");
    CHECK(left() == 12);
  }
}

TEST_CASE("memory.high and the commit limit bound what is left") {
  const FakeRoot root;
  fill_machine(root);
  root.write("/proc/self/cgroup", "0::/app/shell\n");
  root.write("/sys/fs/cgroup/app/memory.max", "max\n");
  root.write("/sys/fs/cgroup/app/memory.high", std::to_string(95 * kMega));
  root.write("/sys/fs/cgroup/app/memory.current", std::to_string(80 * kMega));
  const MemoryLeft::Reading left = MemoryLeft(root.path()).read();
  CHECK((left.bytes == 15 * kMega && left.where == "in cgroup /app, below its memory.high"));
  root.write("/proc/sys/vm/overcommit_memory", "2\n");
  CHECK(MemoryLeft(root.path()).read().bytes == 100 * int64_t{1024});
}

}  // namespace kerntop
