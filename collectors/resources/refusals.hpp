#pragma once

#include <mutex>

#include "collectors/resources/concern.hpp"
#include "collectors/resources/programs.hpp"

namespace kerntop {

struct Refusal {
  refusal_key key{};
  Someone who;
  census_process process{};  // all 0 if it had ended by the next census
  Value count = 0;
  int64_t seen_ns = 0;
};

// Finds out who is being refused. That takes a hook on every system call of the machine, so it looks for a
// moment at a time, only while something is nearly used up, and more and more rarely while it finds nobody.
class RefusedCalls {
 public:
  explicit RefusedCalls(Kernel& kernel);

  // Those of the last few looks.
  const std::vector<Refusal>& recent(const Census& census);
  // `suspects` are the keys of what is nearly used up. A new one is looked into at once.
  void plan(const std::vector<uint64_t>& suspects, bool found_some);
  // Ends a look whose time is up. Any thread may call it, and it never waits for another.
  void end_look_if_due();

 private:
  ResourcePrograms& programs_;
  TaskTable& table_;
  std::vector<Refusal> recent_;
  FlatMap<int64_t> suspected_ns_;
  int64_t pause_ns_ = 0;

  std::mutex mutex_;  // for the next two
  std::optional<HookLease> hook_;
  int64_t look_ends_ns_ = 0;
};

}  // namespace kerntop
