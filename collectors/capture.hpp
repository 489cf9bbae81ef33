#pragma once

#include <atomic>

#include "base/handles.hpp"
#include "base/queue.hpp"
#include "model/filter.hpp"

namespace kerntop {

// Single faults on their way from the faults collector to the thread that prints them.
struct FaultStream {
  Queue<FaultEvent> events{16384};
  std::atomic<int64_t> lost{0};
  Wakeup ready;
};

// What the memory tab collects.
struct MemoryLevels {
  bool pages = true;  // who allocates them, which takes a trace buffer
  bool parts = false;
  bool stacks = false;
};

// What is to be collected. Fixed before any collector starts.
struct Capture {
  static constexpr int64_t kDefaultPageLimit = int64_t{128} << 30U;

  Filter filter;
  int32_t command_pid = 0;   // watch this process from its exec, and its descendants
  int32_t watchdog_pid = 0;  // kerntop's own, so left out
  bool lock_holds = false;
  bool io_from_bpf = false;
  MemoryLevels memory;
  bool with_commands = true;
  std::shared_ptr<FaultStream> follow;
  size_t table_entries = 0;  // 0 chooses by the number of CPUs
  int64_t buffer_bytes = 0;  // for each CPU; likewise
  int64_t most_threads =
      4096;  // where the kernel has no task storage, so that a table must hold their states
  int64_t page_limit_bytes = kDefaultPageLimit;

  [[nodiscard]] bool names_tasks() const { return command_pid != 0 || !filter.pids.empty(); }
  [[nodiscard]] bool watches_all() const {
    return !names_tasks() && filter.comm.empty() && filter.cgroup.empty() && filter.container.empty() &&
           filter.user.empty();
  }
};

}  // namespace kerntop
