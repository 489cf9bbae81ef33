#include <csignal>

#include "bpf/tasks/tasks.h"
#include "collectors/tasks/names.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/synthetic_events.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

using namespace synthetic;  // NOLINT(google-build-using-namespace)
using facts::sum;

TEST_CASE("a migrated page stays with its owner, whether the migration succeeds or not") {
  Pipeline pipeline;
  pipeline.tasks.start(1, "owner");
  pipeline.tasks.start(2, "mover");
  const auto entry = [](uint64_t pfn) { return pfn * kPage | uint64_t{1} << 63U | 0x67U; };
  for (const std::string& each :
       {event(kAllocate, 1, {10, 0, kMovable}), event(kAllocate, 1, {11, 0, kMovable}),
        event(kAllocate, 1, {16, 2, kMovable}), event(kMigrationStart, 2, {}), event(kRemap, 2, {entry(100)}),
        event(kFree, 2, {10, 0}), event(kAllocate, 2, {101, 0, kMovable}), event(kRemap, 2, {entry(11)}),
        event(kFree, 2, {101, 0}), event(kRemap, 2, {entry(203)}), event(kFree, 2, {16, 2}),
        event(kMigrationEnd, 2, {})}) {
    pipeline.decoder.decode(1, each);
  }
  const SnapshotPtr moved = pipeline.take_memory();
  CHECK((sum(moved, "held_bytes", "owner") == 6 * kPage && sum(moved, "allocated_bytes") == 6 * kPage));
  CHECK((sum(moved, "freed_bytes") == 0 && moved->health.state == State::ok));
  for (const std::string& each :
       {event(kFree, 1, {100, 0}), event(kFree, 1, {11, 0}), event(kFree, 1, {200, 2})})
    pipeline.decoder.decode(2, each);
  CHECK(sum(pipeline.take_memory(), "held_bytes") == 0);

  for (const std::string& each : {event(kAllocate, 1, {4096, 11, kMovable}), event(kMigrationStart, 2, {}),
                                  event(kFree, 2, {4096, 11})})
    pipeline.decoder.decode(3, each);
  CHECK(pipeline.take_memory()->health.reason.find("migrated unmapped pages") != std::string::npos);
}

TEST_CASE(
    "a collapsed huge page goes to the owner of its parts, but for those from before collection began") {
  const uint64_t first_new = GENERATE(0, 200, 512);
  const uint64_t named = GENERATE(1000, 1511);
  Pipeline pipeline;
  pipeline.tasks.start(1, "owner");
  pipeline.tasks.start(2, "khugepaged");
  for (uint64_t page = first_new; page < 512; ++page)
    pipeline.decoder.decode(1, event(kAllocate, 1, {1000 + page, 0, kMovable}));
  pipeline.decoder.decode(2, event(kAllocate, 2, {4096, 9, kMovable}));
  pipeline.decoder.decode(2, event(kCollapseStart, 2, {named}));
  for (uint64_t page = 0; page < 512; ++page) pipeline.decoder.decode(2, event(kFree, 2, {1000 + page, 0}));
  pipeline.decoder.decode(2, event(kCollapseEnd, 2, {1}));
  const SnapshotPtr memory = pipeline.take_memory();
  CHECK(sum(memory, "held_bytes", "owner") == static_cast<Value>(512 - first_new) * kPage);
  CHECK(sum(memory, "held_bytes", "khugepaged") == 0);
}

TEST_CASE("an interrupted call fails with EINTR only if the first handler to run makes it") {
  constexpr uint64_t kHandler = 0x4000;
  Pipeline pipeline;
  const auto interrupt = [&](int64_t code, std::initializer_list<std::pair<uint64_t, uint64_t>> signals) {
    pipeline.decoder.decode(1, event(kEnterRead, 1, {7}));
    pipeline.decoder.decode(4, event(kExitRead, 1, {static_cast<uint64_t>(code)}));
    CHECK(sum(pipeline.take_io(), "reads") == 0);
    for (const auto& [handler, flags] : signals)
      pipeline.decoder.decode(5, event(kSignal, 1, {handler, flags}));
    const SnapshotPtr io = pipeline.take_io();
    CHECK(sum(io, "wait_ns") == 3 * sum(io, "reads"));
    return sum(io, "errors", "EINTR");
  };
  CHECK(interrupt(-512, {{0, 0}, {kHandler, 0}, {kHandler, 0}}) == 1);
  CHECK(interrupt(-512, {{kHandler, SA_RESTART}, {kHandler, 0}}) == 0);
  CHECK(interrupt(-512, {{1, 0}}) == 0);
  CHECK(interrupt(-513, {{kHandler, 0}}) == 0);
  CHECK(interrupt(-514, {{kHandler, SA_RESTART}}) == 1);
}

TEST_CASE("a flood of file names pushes out the oldest files, and no cgroup") {
  Names names;
  const auto announce = [&](uint32_t type, uint64_t key) {
    const name_record record{type, 0, key, 0, 0, 2};
    names.learn(std::string(reinterpret_cast<const char*>(&record), sizeof record) + "x" + '\0',
                static_cast<int64_t>(key));
  };
  announce(ANNOUNCE_CGROUP, 10);
  constexpr uint64_t kLast = 20 + Names::kMostNames;
  for (uint64_t key = 11; key <= kLast; ++key) announce(ANNOUNCE_FILE, key);
  CHECK((names.cgroup(10)->name == "/x" && names.lacks(11) && names.file(kLast)->name == "/x"));
}

}  // namespace kerntop
