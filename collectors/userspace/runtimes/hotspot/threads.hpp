#pragma once

#include <set>

#include "collectors/userspace/runtimes/hotspot/layout.hpp"

namespace kerntop::hotspot {

// Two of the states that the JVM gives a thread.
constexpr int32_t kOnMonitor = 3;
constexpr int32_t kParked = 4;

struct JavaThread {
  uint64_t address = 0;
  int32_t id = 0;
  int32_t state = 0;
};

// A JVM's threads. To read each of thousands is most of a look's cost, so a few looks in a row share one
// list.
class ThreadList {
 public:
  // `memo` is what memo() gave at the previous look, or empty.
  explicit ThreadList(std::string_view memo);

  // Afterwards the states of the threads with those ids, and of those that were on a monitor, are up to date.
  // Throws Failure.
  void update(Memory& memory, const Layout& layout, const std::set<int32_t>& asked);
  [[nodiscard]] const std::vector<JavaThread>& all() const { return threads_; }
  // The holders come first in it, where the next search for them ends soonest.
  [[nodiscard]] std::string memo(const std::vector<ProgramWait>& waits) const;

 private:
  uint64_t reuses_ = 0;
  std::vector<JavaThread> threads_;
};

}  // namespace kerntop::hotspot
