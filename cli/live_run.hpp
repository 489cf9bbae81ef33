#pragma once

#include "base/destination.hpp"
#include "cli/cost_meter.hpp"
#include "cli/options.hpp"
#include "cli/process.hpp"
#include "cli/residence.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/machine/figures.hpp"
#include "collectors/machine/memory_budget.hpp"
#include "collectors/machine/memory_left.hpp"
#include "collectors/tab_entry.hpp"
#include "collectors/tracefs/watchdog.hpp"
#include "engine/engine.hpp"
#include "engine/sampler.hpp"

namespace kerntop {

class TaskTable;

struct PlannedTab {
  TabEntry entry;
  bool wanted = true;  // from the start
};

// The tabs that the options ask for, in their order. Throws UsageError or Failure for a bad choice or filter.
std::vector<PlannedTab> plan_tabs(const Options& options);
// Throws Failure, with each distinct reason, if no tab that was asked for can run.
void require_a_working_tab(const Frame& frame);

// What every live mode has: the helper processes, the recording, the memory budget, the kernel and the
// engine.
class LiveRun {
 public:
  // It forks, and must be made before any thread is and after any other process. Throws Failure.
  explicit LiveRun(const Options& options);
  LiveRun(const LiveRun&) = delete;
  LiveRun& operator=(const LiveRun&) = delete;
  ~LiveRun();

  // The first sink is the one whose frames --iterations counts. Add them all before attach().
  Engine& engine() { return engine_; }
  // Adds the recording's sink, and starts the collectors. What no thread is left for is then a tab.
  void attach(const std::vector<PlannedTab>& tabs, Capture capture);
  // These are there after attach().
  Sampler& sampler() { return *sampler_; }
  Kernel& kernel() { return *kernel_; }
  // Is told at each frame how much memory the rewind history may take: for ten minutes, and for longer.
  std::function<void(size_t bytes, size_t long_bytes)> on_history_budget;

  // Waits for the collectors, and returns the frame that tells their state, or null if a signal came first.
  FramePtr start();
  // Calls `on_start` with that frame, and runs the engine until a signal, a limit or `other_stop_fd` ends it.
  void run(const std::function<void(const Frame&)>& on_start, int other_stop_fd = -1);

 private:
  void fit_into_memory(const std::vector<PlannedTab>& tabs, Capture& capture);
  std::unique_ptr<Collector> make_collector(const TabEntry& entry);
  void prepare_for_last_frame(const Frame& frame);
  void finish_frame(Frame& frame);
  void count_watched_threads(Frame& frame) const;
  void retreat_if_memory_is_short();

  const Options& options_;
  std::unique_ptr<Destination> recording_;
  Watchdog watchdog_;
  // After the processes that are forked, which would inherit it.
  std::optional<FirstToBeKilled> while_attaching_{std::in_place};
  MemoryLeft memory_left_;
  StopSignals& signals_;
  Engine engine_;
  MemoryBudget budget_;
  std::string no_room_to_stream_;
  MachineFigures figures_;
  int64_t trimmed_ns_ = 0;
  int64_t frames_ = 0;
  int64_t elapsed_ns_ = 0;
  std::optional<Kernel> kernel_;
  std::optional<CostMeter> cost_;
  std::atomic<TaskTable*> tasks_{nullptr};  // once a collector has set it up
  std::optional<Sampler> sampler_;
};

}  // namespace kerntop
