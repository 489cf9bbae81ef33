#include "tests/unit/synthetic_events.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("a task that hangs while exiting stays known until the kernel lets go of it") {
  synthetic::Tasks tasks;
  TaskTable& table = tasks.table();
  const auto begin_exit = [&](int32_t tid) {
    TaskUpdate update = tasks.start(tid, "task", tid);
    update.exited = update.lingers = update.process_exited = true;
    table.apply(update);
    return update.key;
  };
  const uint64_t hung = begin_exit(1);
  const uint64_t zombie = begin_exit(2);
  table.revive_hung(10, [](int32_t tid) { return tid == 1; });
  for (int32_t tid = 3; tid < 100 + static_cast<int32_t>(TaskTable::kMostDead); ++tid)
    table.let_go(begin_exit(tid), tid);
  table.reclaim(INT64_MAX);
  CHECK_FALSE((table.by_key(hung)->task.thread->exited || table.by_key(hung)->task.process->exited));
  CHECK(table.by_key(zombie)->task.process->exited);

  table.let_go(hung, 20);
  CHECK(table.by_key(hung)->task.process->exited);
  table.bury_unlisted(30);
  table.reclaim(INT64_MAX);
  CHECK_FALSE((table.by_key(hung) || table.by_key(zombie)));
}

TEST_CASE("a task whose exit was only slow has exited once it is through, though nobody has reaped it") {
  synthetic::Tasks tasks;
  TaskTable& table = tasks.table();
  TaskUpdate update = tasks.start(1, "task", 1);
  update.exited = update.lingers = update.process_exited = true;
  table.apply(update);
  table.revive_hung(10, [](int32_t /*tid*/) { return true; });
  for (const bool hangs : {true, false}) {
    table.recheck_hung([&](int32_t /*tid*/) { return hangs; });
    const Task task = table.by_key(update.key)->task;
    CHECK(std::pair(task.thread->exited, task.process->exited) == std::pair(!hangs, !hangs));
  }
}

TEST_CASE("a second thread that calls exec is found under both its tids, and as a holder") {
  synthetic::Tasks tasks;
  TaskTable& table = tasks.table();
  TaskUpdate leader = tasks.start(10, "old", 1);
  TaskUpdate second = leader;
  second.key = 77;
  second.global_tid = second.tid = 11;
  second.start_ns = second.time_ns = 2;
  table.apply(second);
  leader.exited = true;
  table.apply(leader);
  second.global_tid = second.tid = 10;
  second.time_ns = 100;
  table.apply(second);

  CHECK(table.by_tid(11, 50)->task.thread->key == 77);
  CHECK(table.by_tid(10, 50)->task.thread->key == leader.key);
  CHECK(table.by_tid(10, 150)->task.thread->key == 77);
  CHECK(table.global_tids({10}) == std::vector{10});
  table.reclaim(INT64_MAX);
  CHECK((table.current_key(leader.key) == 77 && !table.by_tid(11, 50)));
  CHECK_FALSE(table.by_key(77)->task.process->exited);
}

}  // namespace kerntop
