#pragma once

#include "findings/losses.hpp"

namespace kerntop {

// How the processes that the filter admits use CPUs, as `why` has it. It knows none without that tab.
class Appetites {
 public:
  struct Appetite {
    Value work_ns = 0;
    Value wanted_ns = 0;      // its work, and its waits for a CPU
    Value greedy_ns = 0;      // the part of that in threads that never sleep
    bool leads_hogs = false;  // it is an ancestor of one, as make is of a compiler

    [[nodiscard]] bool is_hog() const { return greedy_ns > wanted_ns / 2; }
    // The part of what it wanted that it got.
    [[nodiscard]] double served() const { return share_of(work_ns, wanted_ns); }
  };

  explicit Appetites(const Inquiry& inquiry);

  // All zero for a process that is not known.
  [[nodiscard]] Appetite of(const Label& process) const;

 private:
  FlatMap<Appetite> by_pid_;
};

}  // namespace kerntop
