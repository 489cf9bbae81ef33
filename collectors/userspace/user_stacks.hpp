#pragma once

#include <unordered_map>

#include "collectors/userspace/symbols/name_jobs.hpp"
#include "collectors/userspace/thread_probe.hpp"

namespace kerntop {

// The user stacks of threads, each kept for as long as its thread does not run. For one thread at a time.
class UserStacks {
 public:
  explicit UserStacks(Helpers& helpers) : helpers_(helpers), jobs_(helpers) {}

  // One result for each state. If some are missing for a reason, `caveat` is set to the first.
  std::vector<UserFrames> name(std::span<const ThreadState> states, int64_t patience_ns, std::string& caveat);

 private:
  struct Known {
    UserFrames frames;
    // The thread, when its stack was asked for.
    uint64_t runs = 0;
    bool on_cpu = false;
    Registers registers;
    uint64_t answered = 0;  // the call in which the answer came
    uint64_t wanted = 0;    // the latest call that asked for it
  };

  [[nodiscard]] bool is_current(const ThreadState& state) const;
  [[nodiscard]] const UserFrames* best_frames(const ThreadState& state) const;
  void ask(const std::vector<const ThreadState*>& threads);

  Helpers& helpers_;
  NameJobs jobs_;
  std::unordered_map<uint64_t, Known> known_;
  uint64_t calls_ = 0;
};

}  // namespace kerntop
