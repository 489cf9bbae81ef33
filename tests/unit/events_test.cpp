#include <map>

#include "collectors/tabs/memory/module_areas.hpp"
#include "collectors/tracefs/sub_buffer.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/synthetic_events.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

using namespace synthetic;  // NOLINT(google-build-using-namespace)
using facts::sum;

TEST_CASE("a sub-buffer gives each event with its time, the first one too") {
  std::string body;
  ByteWriter out(body);
  for (const uint64_t word : {3U << 5U | 1U, 0xaaU,         // an event of one word
                              5U << 5U | 30U, 1U,           // a long pause
                              1U << 5U | 29U, 4U,           // a discarded event
                              2U << 5U, 12U, 0xbbU, 0xccU,  // an event with its length apart
                              1U << 5U | 28U, 0U}) {        // one that runs past the end
    out.fixed(word, 4);
  }
  std::string bytes = page(1000, {}) + body;
  bytes[8] = static_cast<char>(body.size());
  bytes[11] = '\x80';
  SubBuffer events;
  events.load(bytes);
  CHECK(events.events_loaded() == 2);
  CHECK(events.follows_gap());
  REQUIRE(events.next());
  CHECK((events.time_ns() == 1003 && events.event().size() == 4));
  REQUIRE(events.next());
  CHECK((events.time_ns() == 1011 + (1 << 27U) && events.event().size() == 8));
  CHECK_FALSE(events.next());
}

TEST_CASE("field offsets come from the event's format") {
  const auto format = EventFormat::parse(
      "syscalls",
      "name: sys_exit_read\nID: 9\nformat:\n"
      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
      "\tfield:long ret;\toffset:16;\tsize:8;\tsigned:1;\n\nprint fmt: \"0x%lx\", REC->ret\n");
  REQUIRE((format && format->fields.size() == 1));
  CHECK((format->id == 9 && format->name == "sys_exit_read" && format->fields[0].offset == 16));
  CHECK_FALSE(EventFormat::parse("syscalls", "nonsense"));
}

TEST_CASE("a call counts once, whole, when it returns") {
  Pipeline pipeline;
  EventDecoder& decoder = pipeline.decoder;
  decoder.decode(5, event(kExitRead, 1, {99}));  // began before tracing did
  decoder.decode(10, event(kEnterRead, 1, {100}));
  CHECK(sum(pipeline.take_io(), "reads") == 0);
  decoder.decode(30, event(kExitRead, 1, {60}));
  decoder.decode(31, event(kEnterRead, 1, {7}));
  decoder.decode(32, event(kExitRead, 1, {static_cast<uint64_t>(-512)}));
  decoder.decode(33, event(kEnterRead, 1, {7}));
  decoder.decode(34, event(kExitRead, 1, {static_cast<uint64_t>(-EAGAIN)}));
  decoder.decode(35, event(kEnterWritev, 1, {2}));
  decoder.decode(36, event(kExitWritev, 1, {8}));
  decoder.decode(37, event(kEnterRead, 1, {7}));
  decoder.gap();
  decoder.decode(9000, event(kExitRead, 1, {7}));
  CHECK_FALSE(decoder.decode(9001, event(kExitRead, 1, {})));
  const SnapshotPtr io = pipeline.take_io();
  CHECK((sum(io, "reads") == 2 && sum(io, "read_requested_bytes") == 107 && sum(io, "bytes") == 68 &&
         sum(io, "wait_ns") == 22));
  CHECK((sum(io, "errors") == 1 && sum(io, "errors", "EAGAIN") == 1 &&
         sum(io, "write_requested_bytes") == kUnknown));
}

TEST_CASE("a recycled tid inherits nothing, and a busy task outlasts a storm") {
  Pipeline pipeline;
  const auto read = [&](int32_t tid, int64_t time_ns, uint64_t bytes) {
    pipeline.decoder.decode(time_ns, event(kEnterRead, tid, {bytes}));
    pipeline.decoder.decode(time_ns, event(kExitRead, tid, {bytes}));
  };
  pipeline.tasks.start(1, "first");
  pipeline.tasks.start(1, "second", 100);
  read(1, 50, 1000);
  read(1, 150, 2000);
  constexpr int32_t kStorm = 3 * IoLedger::kMostThreads;
  for (int32_t tid = 2; tid < 2 + kStorm; ++tid) read(tid, 200, 1);
  const SnapshotPtr io = pipeline.take_io();
  CHECK((sum(io, "bytes", "first") == 1000 && sum(io, "bytes", "second") == 2000));
  CHECK((sum(io, "bytes") == 3000 + kStorm && io->size() <= 2 * IoLedger::kMostThreads + 2));
}

TEST_CASE("pages stay with their allocator, by kind, until anyone frees them") {
  Pipeline pipeline;
  pipeline.tasks.start(1, "owner");
  for (const std::string& each :
       {event(kAllocate, 1, {512, 9, kMovable}), event(kFree, 2, {600, 0}), event(kFree, 2, {600, 0}),
        event(kFree, 2, {9000, 3}), event(kAllocate, 1, {UINT64_MAX, 0, 0}),
        event(kAllocate, 1, {0, 1, kMovable}), event(kAllocate, 1, {2, 0, kMovable}),
        event(kAllocate, 1, {3, 0, 0}), event(kCacheAdd, 1, {0}), event(kLruAdd, 2, {2, 0x10}),
        event(kLruAdd, 2, {512, 0x12}), event(kAllocate, 1, {4, 0, 0}, 0x10)}) {
    pipeline.decoder.decode(1, each);
  }
  const SnapshotPtr memory = pipeline.take_memory();
  CHECK(sum(memory, "anon_bytes", "owner") == 511 * kPage);
  CHECK(sum(memory, "file_bytes", "owner") == 3 * kPage);
  CHECK(sum(memory, "kernel_bytes", "owner") == kPage);
  CHECK(sum(memory, "peak_held_bytes", "owner") == 515 * kPage);
  CHECK(sum(memory, "freed_bytes") == kPage);
  CHECK(sum(memory, "held_bytes", "[interrupts]") == kPage);
}

TEST_CASE("page ownership agrees with a plain map") {
  std::mt19937_64 random(6);
  Pipeline pipeline;
  std::map<uint64_t, int32_t> owners;
  for (int32_t tid = 1; tid <= 5; ++tid) pipeline.tasks.start(tid, "task" + std::to_string(tid));
  for (int round = 1; round <= 5000; ++round) {
    const auto tid = static_cast<int32_t>(1 + random() % 5);
    const uint64_t order = random() % 5;
    const uint64_t pfn = (random() % 3 << 45U) + random() % 1500;
    const bool allocates = random() % 2 == 0;
    pipeline.decoder.decode(
        1, allocates ? event(kAllocate, tid, {pfn, order, kMovable}) : event(kFree, tid, {pfn, order}));
    for (uint64_t page = pfn; page < pfn + (1U << order); ++page) owners[page] = allocates ? tid : 0;
    if (round % 500 != 0) continue;
    const auto expected =
        std::count_if(owners.begin(), owners.end(), [&](const auto& page) { return page.second == tid; });
    REQUIRE(sum(pipeline.take_memory(), "held_bytes", "task" + std::to_string(tid)) == expected * kPage);
  }
}

TEST_CASE("high, sparse page frames cost only their own runs") {
  PageOwners owners(2);
  CHECK((owners.assign(1, {1, PageKind::anon}, false) &&
         owners.assign(uint64_t{1} << 50U, {2, PageKind::anon}, false)));
  CHECK_FALSE(owners.assign(uint64_t{1} << 40U, {1, PageKind::anon}, false));
  CHECK(owners.release(uint64_t{1} << 50U).account == 2);
  CHECK(owners.assign(uint64_t{1} << 40U, {3, PageKind::anon}, false));
  CHECK(owners.runs() == 2);
  CHECK((owners.owner_of(1).account == 1 && owners.owner_of(uint64_t{1} << 40U).account == 3));
}

TEST_CASE("runs that have emptied are dropped, unless they have been used again") {
  PageOwners owners(SIZE_MAX);
  for (uint64_t run = 0; run < 3 * PageOwners::kMostEmptyRuns; ++run) {
    const uint64_t pfn = run * PageOwners::kRunPages;
    owners.assign(pfn, {1, PageKind::anon}, false);
    owners.release(pfn);
    if (run == 5) owners.assign(pfn, {2, PageKind::anon}, false);
  }
  CHECK(owners.runs() <= PageOwners::kMostEmptyRuns + 1);
  CHECK(owners.owner_of(5 * PageOwners::kRunPages).account == 2);
}

TEST_CASE("a load's pages and vmalloc areas go to its module") {
  Pipeline pipeline;
  ModuleAreas areas;
  const auto scan = [&](const std::string& text, int64_t time_ns) {
    for (const auto& [account, bytes] :
         areas.update(text, time_ns, kPage, pipeline.memory.take_loads(),
                      [](const std::string& /*module*/) { return Value{0}; })) {
      pipeline.memory.set_vmalloc_bytes(account, bytes);
    }
  };
  const std::string old = "0x1-0x2 8192 0xffffc0001 pages=1 vmalloc\n";
  scan(old, 1);
  for (const std::string& each :
       {event(kEnterLoad, 1, {}), module_load(1, "large"), event(kAllocate, 1, {64, 6, 2}),
        event(kExitLoad, 1, {}), event(kEnterLoad, 1, {}), module_load(1, "small"), event(kExitLoad, 1, {}),
        event(kAllocate, 1, {0, 0, 0})}) {
    pipeline.decoder.decode(5, each);
  }
  // The second module has taken over the address of the first one's init code.
  scan(old +
           "0x3-0x4 9 setup+0x1/0x9 [small] pages=1000 vmalloc\n0x5-0x6 9 copy_process+0x1/0x9 pages=4 "
           "vmalloc\n",
       9);
  const SnapshotPtr loaded = pipeline.take_memory();
  CHECK((sum(loaded, "held_bytes", "large") == 1000 * kPage && sum(loaded, "held_bytes") == 1001 * kPage));
  pipeline.decoder.decode(10, event(kFree, 2, {64, 6}));
  scan(old, 11);
  CHECK(sum(pipeline.take_memory(), "held_bytes") == kPage);
}

}  // namespace kerntop
