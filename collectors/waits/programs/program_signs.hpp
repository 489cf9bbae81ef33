#pragma once

#include "collectors/clocks/sched_probe.hpp"
#include "collectors/userspace/runtimes/runtime.hpp"
#include "collectors/waits/kernel_memory.hpp"

namespace kerntop {

// A thread that may be waiting for one of its program's own locks.
struct Suspect {
  Task task;
  uint64_t address = 0;  // of its task in the kernel
  AskedThread asked;
};

// Finds out, from the kernel alone, which processes have a runtime, and which of their threads show a sign of
// waiting.
class ProgramSigns {
 public:
  struct Candidate {
    Task task;
    int64_t asleep_ns = 0;  // since when, at the latest; 0 if it is awake
    bool wakes_often = false;
    bool is_busy = false;
  };
  struct Program {
    LabelPtr process;
    const Runtime* runtime = nullptr;
    bool is_identified = false;
    // The threads that have stirred since they were last looked at, by their keys.
    std::unordered_map<uint64_t, Candidate> candidates;
    int64_t locked_out_ns = 0;  // its threads' waits for locks in user space, in the latest interval
  };

  // Calls `stirred` with the key of each thread of a known runtime that has run.
  void advance(const SchedProbe::Batches& batches, const std::function<void(uint64_t)>& stirred);
  // Looks up the program's file of each process that its names say nothing about.
  void identify(KernelMemory& memory);
  // Whether suspects_of() has anything to look at.
  static bool is_worth_a_look(const Program& program, int64_t tick_ns);
  // Each sleep is looked at once.
  static std::vector<Suspect> suspects_of(std::span<Program* const> some, KernelMemory& memory,
                                          int64_t tick_ns);
  void forget_ended(TaskTable& table);

  // By their processes' keys.
  std::unordered_map<uint64_t, Program>& programs() { return programs_; }

 private:
  // Null if the process is not worth keeping in mind.
  Program* program_of(const ThreadTimes& times);

  std::unordered_map<uint64_t, Program> programs_;
  int64_t batch_ns_ = 0;
};

// The id that a task has in its own pid namespace.
int32_t own_id_of(const KernelObject& task);
Suspect suspect_at(const KernelObject& task, Task labels);

}  // namespace kerntop
