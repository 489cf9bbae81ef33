#pragma once

#include "collectors/resources/concern.hpp"
#include "collectors/resources/worker.hpp"
#include "collectors/userspace/symbols/name_jobs.hpp"

namespace kerntop {

// The function that most samples of a process were in.
struct HotSpot {
  std::string function;  // empty if none could be named
  bool in_kernel = false;
  std::vector<std::string> callers;  // in the process itself, innermost first
  Value percent = 0;                 // of the samples
  int64_t time_ns = 0;

  struct Sample {
    std::string kernel_function;  // empty if it was in user space
    UserFrames user;
  };
  static HotSpot of(const std::vector<Sample>& samples);
  // Samples span a moment, and can keep step with interrupts. If the process's own accounts leave no room
  // for the kernel function that they found, this is the code that was interrupted.
  [[nodiscard]] HotSpot checked_against(Value kernel_percent) const;
  void describe(Concern& concern) const;
};

// Samples a few threads for a moment, on a thread of its own, and remembers what it found of each process.
class HotSpots {
 public:
  enum class Of { cpu_time, page_faults };
  struct Target {
    uint64_t process = 0;
    int32_t pid = 0;
    std::vector<int32_t> tids;
    bool kernel_thread = false;
  };

  HotSpots(Kernel& kernel, Of what);

  // Samples the first few of those that have not been lately, unless it has just been busy.
  void ask(std::vector<Target> targets);
  // Null if there is nothing yet. Only the first answer of all is waited for, until the deadline.
  const HotSpot* find(uint64_t process, int64_t deadline_ns);

 private:
  using Answers = std::vector<std::pair<uint64_t, HotSpot>>;
  struct Sampled;

  Answers sample(const std::vector<Target>& targets);
  void name(std::vector<Sampled>& all);

  Kernel& kernel_;
  Of what_;
  FlatMap<HotSpot> known_;
  FlatMap<int64_t> asked_ns_;
  int64_t next_ns_ = 0;
  std::shared_ptr<const Answers> taken_;
  NameJobs jobs_;
  Worker<Answers> worker_{"samples"};
};

}  // namespace kerntop
