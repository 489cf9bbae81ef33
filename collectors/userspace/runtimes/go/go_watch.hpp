#pragma once

#include <unordered_map>

#include "collectors/clocks/thread_times.hpp"
#include "collectors/userspace/runtimes/go/go_jobs.hpp"

namespace kerntop {

class Kernel;
class TaskTable;

// Finds the goroutines that stay behind a lock. To the kernel, a Go program that is wedged looks like one
// that is idle, so the only sign is that it leaves the CPU alone. For one thread at a time.
class GoWatch {
 public:
  struct Queue {
    Task task;
    GoroutineGroup waiters;  // with their age as of now
  };

  explicit GoWatch(Kernel& kernel);

  // Whether note() should get the threads that only slept, too.
  [[nodiscard]] bool wants_sleepers() const;
  void note(const ThreadTimes& times);
  // Reads the processes that are due, after all of an interval's threads have been noted. The oldest queue of
  // each process comes first. If some process may hide one, `caveat` says why.
  std::vector<Queue> update(std::string& caveat);

 private:
  struct Program {
    Task task;
    Value busy_ns = 0;    // in this interval
    bool has_run = true;  // since it was last read
    int64_t asked_ns = 0;
    int64_t read_ns = 0;
    bool is_suspect = false;  // so it is read in every frame
    std::vector<GoroutineGroup> queues;
    std::string trouble;
  };

  void ask(Program& program, int64_t now_ns);
  void accept(Program& program, Goroutines found);
  void ask_those_due(int64_t now_ns);
  void forget_ended();

  TaskTable& table_;
  GoJobs jobs_;
  // The processes that have been looked at, each with how often it had called exec by then.
  std::unordered_map<uint64_t, uint32_t> examined_;
  std::unordered_map<uint64_t, Program> programs_;
  uint64_t updates_ = 0;
  int64_t updated_ns_ = 0;
  int64_t next_routine_ns_ = 0;
};

}  // namespace kerntop
