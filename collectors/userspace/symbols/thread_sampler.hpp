#pragma once

#include <functional>

#include "base/handles.hpp"
#include "collectors/userspace/process/registers.hpp"

namespace kerntop {

// Has the kernel copy one thread's registers and stack, which for a thread that runs is the only way to get
// both from the same instant. The thread is not stopped, and no page is faulted in.
class ThreadSampler {
 public:
  // In place of a period: whenever the thread leaves its CPU.
  static constexpr int64_t kAtSwitches = 0;
  // Likewise: at its page faults, and at fewer of them if there are many.
  static constexpr int64_t kAtFaults = -1;

  struct Sample {
    std::vector<uint64_t> kernel;  // innermost first; empty if it was in user space
    Registers registers;
    std::string_view stack;  // from registers.sp up
  };

  // `period_ns` counts the thread's own time on a CPU. Throws Failure.
  ThreadSampler(int32_t tid, int64_t period_ns);
  ThreadSampler(const ThreadSampler&) = delete;
  ThreadSampler& operator=(const ThreadSampler&) = delete;
  ~ThreadSampler();

  // There is room for seven samples between two calls.
  void drain(const std::function<void(const Sample&)>& visit);

 private:
  Fd event_;
  char* mapping_ = nullptr;
};

}  // namespace kerntop
