#pragma once

#include <unordered_set>

#include "collectors/clocks/sched_probe.hpp"
#include "collectors/waits/mechanism.hpp"

namespace kerntop {

// A thread that waits for something, or that others wait for.
struct TrackedThread {
  thread_record record{};
  std::optional<Wait> wait;
  LabelPtr stack;
  bool watched = false;
  bool recognised = false;
  int64_t described_ns = 0;   // the tick at which `record` was last fetched
  int64_t found_age_ns = -1;  // how old the wait was when it was first listed
  // When it was last found to be owed nothing; 0 if never.
  int64_t content_ns = 0;
};

// Knows what each watched thread waits for. A sleep is looked into once, and a thread that has not run since
// the last tick costs nothing, unless another thread's write could have put its peer in its debt.
class ThreadTracker {
 public:
  ThreadTracker(TaskTable& table, KernelNames& labels, KernelMemory& memory)
      : table_(table), labels_(labels), memory_(memory) {}

  // Returns the keys of the watched threads that have been in one wait for long enough.
  std::vector<uint64_t> advance(const SchedProbe::Batches& batches, int64_t tick_ns);
  // Brings these up to date, watched or not. Those that are not waiting are left out, unless `wanted` is
  // WISH_ALWAYS.
  void describe(std::span<const uint64_t> keys, wish wanted);
  // Pointers last until the next advance().
  TrackedThread* find(uint64_t key);
  // Leaves a thread that is owed nothing alone until it wakes, or its wait's tripwire differs from `value`.
  void set_aside(uint64_t key, uint64_t value);
  // Those of the threads that have woken since they were described.
  std::unordered_set<uint64_t> woken(const std::vector<uint64_t>& keys);

 private:
  // In a table of their own, which is all that a tick reads of them.
  struct Tripwire {
    uint64_t address = 0;
    uint64_t value = 0;
  };

  std::vector<uint64_t> stirred_threads(const SchedProbe::Batches& batches);
  void check_tripwires();
  void learn(const thread_record& record, const ThreadInfo& info);

  TaskTable& table_;
  KernelNames& labels_;
  KernelMemory& memory_;
  int64_t tick_ns_ = 0;
  int64_t batch_ns_ = 0;
  std::unordered_map<uint64_t, TrackedThread> threads_;
  std::unordered_map<uint64_t, TrackedThread> aside_;
  FlatMap<Tripwire> tripwires_;
  FlatMap<bool> unsettled_;  // they may be asleep, but not for long enough to tell
};

}  // namespace kerntop
