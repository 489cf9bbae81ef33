#pragma once

#include "collectors/clocks/inboxes.hpp"
#include "collectors/clocks/sched_hooks.hpp"
#include "collectors/clocks/thread_times.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

struct sched_bpf;

namespace kerntop {

// The scheduler programs. However many tabs read them, threads are walked once a tick.
// Safe to use from any thread.
class SchedProbe {
 public:
  // Beyond this many exits in an interval, the threads that used the least CPU are merged into [other].
  static constexpr size_t kMostExits = 2000;

  struct Batch {
    int64_t tick_ns = 0;
    std::vector<ThreadTimes> threads;
    std::vector<SleptThread> sleepers;  // the other threads
    bool any_stuck = false;
    // For how much of the time switches were hooked. Only that part knows their kinds and their single waits.
    double coverage = 1;
    int64_t lost = 0;
    int64_t missed = 0;  // switches and wake-ups

    // Visits the times of all threads but the sleepers that slept for `skipped_ns`. They last only for the
    // call.
    template <typename Visit>
    void each_thread(Visit visit, Value skipped_ns = kUnknown) const {
      constexpr size_t kAhead = 8;
      for (const ThreadTimes& times : threads) visit(times);
      ThreadTimes times;
      for (size_t index = 0; index < sleepers.size(); ++index) {
        if (sleepers[index].slept_ns == skipped_ns) continue;
        if (index + kAhead < sleepers.size()) __builtin_prefetch(sleepers[index + kAhead].task.thread.get());
        times.task = sleepers[index].task;
        times.unbroken_ns = times.time_ns[TIME_SLEEP] = sleepers[index].slept_ns;
        visit(times);
      }
    }
  };
  using Batches = Inboxes<Batch>::Inbox;

  explicit SchedProbe(Kernel& kernel);
  SchedProbe(const SchedProbe&) = delete;
  SchedProbe& operator=(const SchedProbe&) = delete;
  ~SchedProbe();

  Bpf<sched_bpf>& bpf() { return *bpf_; }
  // The clocks run for as long as anybody has a lease on the hook on switches.
  SchedHooks& hooks() { return *hooks_; }
  // From now on, the process's sleeps on the Python interpreter's lock at that address are waits for a lock.
  // 0 forgets it. Beyond MOST_GILS processes, it does nothing.
  void set_gil(int32_t global_pid, uint64_t address);

  std::shared_ptr<Batches> subscribe();
  // The reader's batches up to this tick, or up to a later one if another reader is ahead.
  Batches take(Batches& inbox, int64_t tick_ns);

  [[nodiscard]] int wake_fd() const { return exits_->fd(); }
  void poll();

 private:
  // Adds times without a task, which name() must then fill in from `unnamed_keys_`.
  void settle(const thread_sample& sample, int64_t tick_ns, std::vector<ThreadTimes>& into);
  // Gives the last of `threads` the tasks of `keys`, which it empties, and drops those that are not watched.
  template <typename Thread>
  void name(std::vector<uint64_t>& keys, std::vector<Thread>& threads);
  // Returns how many bytes were whole records.
  size_t settle_walked(std::string_view records, Batch& batch);
  void settle_exits(int64_t tick_ns);
  void sample_all(int64_t tick_ns);

  BpfTasks& tasks_;
  std::unique_ptr<Bpf<sched_bpf>> bpf_;
  std::optional<TaskIterator> sampler_;
  std::optional<RingReader> exits_;
  std::mutex mutex_;
  std::optional<SchedHooks> hooks_;
  std::optional<HookCoverage> coverage_;
  Inboxes<Batch> inboxes_;
  int64_t missed_ = 0;
  int64_t sampled_ns_ = 0;

  struct Entry {
    ThreadLedger ledger;
    uint64_t key = 0;
    int64_t seen_ns = 0;
  };
  FlatMap<Entry> ledgers_;
  std::vector<uint64_t> unnamed_keys_;
  std::vector<thread_sample> unsettled_exits_;
  std::vector<ThreadTimes> exited_;
  std::optional<ThreadTimes> other_exited_;
};

}  // namespace kerntop
