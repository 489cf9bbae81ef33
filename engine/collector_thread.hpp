#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "base/handles.hpp"
#include "base/queue.hpp"
#include "engine/clock.hpp"
#include "model/collector.hpp"

namespace kerntop {

// A tab of a live run.
struct LiveTab {
  SpecPtr spec;
  std::function<std::unique_ptr<Collector>()> make;
  bool wanted = true;  // from the start
};

// Runs one tab's collector, and delivers a snapshot for each tick that it sees: also while the tab is
// off or unavailable, so that the reader need not tell these cases apart.
class CollectorThread {
 public:
  struct Delivery {
    Tick tick;
    SnapshotPtr snapshot;
  };

  // Throws Failure if there can be no thread.
  CollectorThread(LiveTab tab, const Wakeup& delivered);
  CollectorThread(const CollectorThread&) = delete;
  CollectorThread& operator=(const CollectorThread&) = delete;
  ~CollectorThread();

  // These are for the one thread that reads its snapshots.
  Queue<Delivery>& queue() { return queue_; }
  void tick(const Tick& tick);
  // Ends the collector, and makes the tab unavailable until it is wanted anew.
  void stop_because(std::string reason);

  // These are safe from any thread, and take no lock.
  void set_wanted(bool wanted);
  // Makes the collector anew.
  void restart();
  void request_exit();
  [[nodiscard]] bool wanted() const { return wanted_; }
  // While it attaches or detaches, it delivers nothing.
  [[nodiscard]] bool switching() const { return switching_; }

 private:
  void run();
  void take_turn();
  Tick latest_tick();
  void switch_to(bool on);
  SnapshotPtr collect(int64_t tick_ns);
  // Runs `action`. If that throws, the tab turns unavailable.
  void guard(const std::function<void()>& action);

  LiveTab tab_;
  const Wakeup& delivered_;
  Wakeup wakeup_;
  Queue<Delivery> queue_{4};
  std::atomic<bool> wanted_;
  std::atomic<bool> switching_;
  std::atomic<bool> restarting_{false};
  std::atomic<bool> exiting_{false};

  std::mutex mutex_;  // for the next two
  Tick latest_;
  std::string stop_reason_;

  // Only the thread itself touches these.
  std::unique_ptr<Collector> collector_;
  std::string failure_;
  bool on_ = false;
  uint64_t seen_ = 0;
  int64_t reached_ns_ = 0;
  size_t recent_facts_ = 0;
  std::optional<Delivery> backlog_;

  std::thread thread_;
};

}  // namespace kerntop
