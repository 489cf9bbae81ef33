#pragma once

#include "collectors/tabs/io/calls.hpp"
#include "collectors/tasks/attribution.hpp"

namespace kerntop {

// Pairs system call entries with their returns, and adds them up by thread. Events come in time order.
class IoLedger {
 public:
  // Beyond twice this many threads in one interval, the least busy are merged into [other].
  static constexpr size_t kMostThreads = 8192;

  explicit IoLedger(TaskSource& tasks) : tasks_(tasks), attribution_(tasks.table()) {}

  // The task table may have changed.
  void recheck_tasks() { ++epoch_; }
  // Events were lost, so no call that is under way can be trusted to meet its own return.
  void forget_calls();
  // The source's clock does not count nanoseconds.
  void distrust_times() { timed_ = false; }

  void enter(int32_t tid, int64_t time_ns, size_t call, Value requested_bytes);
  // A return without an entry is dropped, unless the source has no entries at all.
  void leave(int32_t tid, int64_t time_ns, size_t call, int64_t result, bool source_has_entries);
  // A handler with these flags is about to run, which may make a call that was just interrupted fail.
  void handle_signal(int32_t tid, uint64_t flags);
  void take(SnapshotBuilder& into);

 private:
  struct Outcome {
    uint32_t call;
    uint32_t error;
    IoTotals totals;
  };

  struct Interruption {
    uint32_t call;
    int64_t code;
    IoTotals totals;
  };

  struct Thread {
    ThreadInfo info;
    uint64_t epoch = 0;
    int64_t entered_ns = 0;
    Value requested_bytes = 0;
    size_t call = kIoCalls.size();  // none
    std::optional<Interruption> interruption;
    std::vector<Outcome> outcomes;
  };

  Thread& thread(int32_t tid, int64_t time_ns);
  Thread& resolve(int32_t tid, int64_t time_ns);
  static IoTotals& totals(Thread& thread, uint32_t call, uint32_t error);
  void merge_into_other(Thread& thread);
  void make_room();

  TaskSource& tasks_;
  Attribution attribution_;
  uint64_t epoch_ = 1;
  FlatMap<Thread> threads_;
  std::vector<Thread> displaced_;  // whose tid another task has taken
  bool timed_ = true;
  Thread other_;
  size_t room_ = 2 * kMostThreads;
};

}  // namespace kerntop
