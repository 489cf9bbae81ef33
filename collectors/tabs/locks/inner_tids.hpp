#pragma once

#include "collectors/tasks/task_table.hpp"

namespace kerntop {

// Finds a thread of a process by the id that it has in its own pid namespace, which is what glibc's locks
// record.
class InnerTids {
 public:
  explicit InnerTids(TaskTable& table) : table_(table) {}

  // The thread's key, or 0.
  uint64_t find(const Label& process, uint32_t inner_tid);
  // Lets each process be searched again, for threads that are new.
  void begin_interval();

 private:
  void search(const Label& process);

  TaskTable& table_;
  FlatMap<uint64_t> keys_;  // by the process's key and the inner tid
  FlatMap<bool> read_threads_;
  FlatMap<bool> searched_processes_;
  int files_left_ = 0;
};

}  // namespace kerntop
