#pragma once

#include <memory>

#include "collectors/waits/kernel_memory.hpp"
#include "collectors/waits/wait.hpp"

namespace kerntop {

class TaskTable;

// A socket that a thread waits on among other things, in poll, select, epoll or io_uring. The wait lasts
// however often the thread wakes, so it is found from the socket and not from the sleep.
struct PolledWait {
  Wait wait;
  uint64_t task = 0;  // the thread that was last seen to wait on it
  int64_t since_ns = 0;
  int64_t found_age_ns = -1;  // how old it was when it was first listed
};

// Finds them. Pointers last until the next begin_tick().
class PolledWaits {
 public:
  static std::unique_ptr<PolledWaits> of_sockets(KernelMemory& memory, TaskTable& table);

  PolledWaits() = default;
  PolledWaits(const PolledWaits&) = delete;
  PolledWaits& operator=(const PolledWaits&) = delete;
  virtual ~PolledWaits() = default;

  virtual void begin_tick(int64_t tick_ns) = 0;
  virtual std::vector<PolledWait*> of_watched_processes() = 0;
  // A closer look at the process of a task that somebody waits for.
  virtual std::vector<PolledWait*> of_holder(const KernelObject& task) = 0;
  // That task's wait for its client, if its process has just one; or null.
  virtual PolledWait* for_client_of(const KernelObject& task) = 0;
};

}  // namespace kerntop
