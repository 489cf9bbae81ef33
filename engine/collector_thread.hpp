#pragma once

#include "collectors/registry.hpp"
#include "engine/clock.hpp"

namespace kerntop {

// Runs one tab's collector, and delivers a snapshot for each tick that it sees: also while the tab is
// off or unavailable, so that the reader need not tell these cases apart.
class CollectorThread {
 public:
  struct Delivery {
    Tick tick;
    SnapshotPtr snapshot;
  };

  CollectorThread(TabEntry entry, bool wanted, Kernel& kernel, Clock& clock, const Wakeup& delivered);
  CollectorThread(const CollectorThread&) = delete;
  CollectorThread& operator=(const CollectorThread&) = delete;
  ~CollectorThread();

  [[nodiscard]] const SpecPtr& spec() const { return entry_.spec; }
  Queue<Delivery>& queue() { return queue_; }

  // These are safe from any thread, and never block.
  void wake() const { wakeup_.signal(); }
  void set_wanted(bool wanted);
  void request_exit();
  [[nodiscard]] bool wanted() const { return wanted_; }
  // While it attaches or detaches, it delivers nothing.
  [[nodiscard]] bool switching() const { return switching_; }
  int64_t take_hook_ns() { return hook_ns_.exchange(0); }

 private:
  void run();
  void switch_to(bool on);
  void give_up(const std::exception& error);
  SnapshotPtr collect(int64_t tick_ns);
  void deliver(const Tick& tick, SnapshotPtr snapshot);

  TabEntry entry_;
  Kernel& kernel_;
  Clock& clock_;
  const Wakeup& delivered_;
  Wakeup wakeup_;
  Queue<Delivery> queue_{4};
  std::atomic<bool> wanted_;
  std::atomic<bool> switching_;
  std::atomic<bool> exiting_{false};
  std::atomic<int64_t> hook_ns_{0};

  // Only the thread itself touches these.
  std::unique_ptr<Collector> collector_;
  std::string failure_;
  int64_t reached_ns_ = 0;
  size_t recent_facts_ = 0;
  std::optional<Delivery> backlog_;

  std::thread thread_;
};

}  // namespace kerntop
