#include <numeric>
#include <sstream>

#include "collectors/clocks/thread_times.hpp"
#include "collectors/stacks/symbols.hpp"
#include "collectors/tracefs/raw_pipes.hpp"
#include "collectors/waits/wait_graph.hpp"
#include "tests/unit/synthetic_events.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("what a reading holds beyond its tick goes to the next interval") {
  ThreadLedger ledger;
  thread_sample sample{};
  sample.clock.first_ns = 1000;
  sample.clock.since_ns = 2100;
  sample.clock.time_ns[TIME_RUN] = 800;
  sample.clock.time_ns[TIME_SLEEP] = 300;
  sample.cpu_stall_ns[CPU_FAULT] = 790;
  const ThreadTimes first = ledger.settle(sample, 2000);
  CHECK(std::accumulate(first.time_ns.begin(), first.time_ns.end(), Value{0}) == 1000);
  CHECK(first.cpu_stall_ns[CPU_FAULT] == first.time_ns[TIME_RUN]);
  const ThreadTimes last = ledger.settle(sample, 3000);
  CHECK(first.time_ns[TIME_RUN] + last.time_ns[TIME_RUN] == 800);
  CHECK(first.cpu_stall_ns[CPU_FAULT] + last.cpu_stall_ns[CPU_FAULT] == 790);
}

TEST_CASE("sleep that was booked without a reading is not booked again") {
  ThreadLedger ledger;
  thread_sample sample{};
  sample.clock.first_ns = 1000;
  sample.clock.since_ns = 2000;
  sample.clock.time_ns[TIME_SLEEP] = 1000;
  ledger.settle(sample, 2000);
  CHECK(ledger.sleep_until(3000) == 1000);
  sample.clock.since_ns = 4000;
  sample.clock.time_ns[TIME_SLEEP] = 2300;
  sample.clock.time_ns[TIME_RUN] = 700;
  const ThreadTimes woken = ledger.settle(sample, 4000);
  CHECK(woken.time_ns[TIME_SLEEP] == 300);
  CHECK(woken.time_ns[TIME_RUN] == 700);
}

TEST_CASE("chains end at their root, and a cycle at its lowest tid") {
  using Tasks = std::vector<uint64_t>;
  WaitGraph graph;
  graph.add_wait(1, 10, 2, true);
  graph.add_wait(2, 20, 3, false);
  CHECK((graph.follow(1).tasks == Tasks{1, 2, 3} && !graph.follow(1).certain && !graph.follow(1).deadlock));
  CHECK(graph.follow(3).tasks == Tasks{3});

  graph.add_wait(4, 1, 5, true);
  graph.add_wait(5, 60, 6, true);
  graph.add_wait(6, 50, 7, true);
  graph.add_wait(7, 70, 5, true);
  CHECK(graph.follow(4).tasks == Tasks{4, 5, 6});
  CHECK(graph.follow(6).tasks == Tasks{6, 7, 5, 6});
  CHECK((graph.follow(7).deadlock && graph.follow(4).deadlock));
  graph.add_wait(7, 70, 5, false);
  CHECK_FALSE(graph.follow(4).deadlock);
}

TEST_CASE("a chain of any length has its root, and keeps its ends") {
  constexpr uint64_t kRoot = 100000;
  WaitGraph graph;
  for (uint64_t task = 1; task < kRoot; ++task)
    graph.add_wait(task, static_cast<int32_t>(task), task + 1, true);
  uint64_t whole = 0;
  for (uint64_t task = 1; task < kRoot; task += 7) {
    const WaitGraph::Chain chain = graph.follow(task);
    whole += chain.tasks.front() == task && chain.tasks.back() == kRoot &&
             chain.tasks.end()[-2] == kRoot - 1 && chain.tasks.size() <= WaitGraph::kMostTasks &&
             chain.tasks.size() + chain.left_out == kRoot - task + 1;
  }
  CHECK(whole == (kRoot + 5) / 7);
}

TEST_CASE("dead tasks are reclaimed, also before their time in a storm") {
  synthetic::Tasks tasks;
  const uint64_t survivor = tasks.start(1, "init").key;
  std::vector<uint64_t> keys;
  for (int32_t tid = 2; keys.size() < TaskTable::kMostDead + 10; ++tid) {
    TaskUpdate update = tasks.start(tid, "short", tid);
    update.exited = true;
    tasks.table().apply(update);
    keys.push_back(update.key);
  }
  CHECK_FALSE(tasks.table().by_key(keys.front()));
  CHECK(tasks.table().by_key(keys.back())->task.process->exited);
  tasks.table().reclaim(INT64_MAX);
  CHECK((!tasks.table().by_key(keys.back()) && tasks.table().by_key(survivor)));
}

TEST_CASE("no symbol is invented") {
  std::istringstream listing(
      "1000 T first\n1100 T second\n2000 D a_lock\n2040 b counter\n2080 B end\n90000000 t probe\t[driver]\n");
  const Symbols symbols(listing);
  CHECK(symbols.function(0x10ff) == "first");
  CHECK(symbols.variable(0x2004) == "a_lock+0x4");
  CHECK(symbols.function(0x90000010) == "probe");
  CHECK((!symbols.function(0xfff) && !symbols.function(0x2000) && !symbols.variable(0x1100) &&
         !symbols.variable(0x5000) && !symbols.function(0x90100000)));
  std::istringstream restricted("0000000000000000 T first\n");
  CHECK(Symbols(restricted).hidden());
}

TEST_CASE("a symbol in the kernel's data is a variable, whatever its letter") {
  std::istringstream listing(
      "1000 T first\n2000 T a_lock\n2000 T _sdata\n2040 t another\n2080 T _edata\n3000 T late\n3100 B end\n");
  const Symbols symbols(listing);
  CHECK(symbols.variable(0x2000) == "a_lock");
  CHECK(symbols.variable(0x2044) == "another+0x4");
  CHECK(!symbols.function(0x2000));
  CHECK(symbols.function(0x1010) == "first");
  CHECK(symbols.function(0x3010) == "late");
}

TEST_CASE("trace buffers share a budget") {
  for (const int64_t cpus : {1, 2, 16, 256}) CHECK(RawPipes::budgeted_bytes(cpus) * cpus <= 64 << 20U);
}

}  // namespace kerntop
