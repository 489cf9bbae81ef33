#pragma once

#include <functional>

#include "collectors/tabs/blame/thread_evidence.hpp"
#include "collectors/tasks/task_table.hpp"

namespace kerntop {

// Finds out what the processes are doing that hold others up the most on kernel locks. The waits may be too
// short for any to be caught at a tick, but such a holder is mostly at it.
class LockHolders {
 public:
  // Such as "reading /proc/805/smaps" for a thread, or empty.
  using Look = std::function<std::string(const Label& thread)>;

  explicit LockHolders(TaskTable& tasks) : tasks_(tasks) {}

  // Call this for each victim, and then look() once, in each interval.
  void note(const Task& victim, const ThreadEvidence& evidence);
  void look(int64_t tick_ns, int64_t interval_ns, const Look& look_at);
  // The label, with the field `doing` if that is known.
  [[nodiscard]] LabelPtr described(const LabelPtr& culprit) const;

 private:
  struct Holder {
    LabelPtr thread;
    double caused_ns = 0;
  };
  struct Activity {
    std::string words;
    int64_t seen_ns = 0;
  };

  TaskTable& tasks_;
  FlatMap<Holder> holders_;       // by the thread's key
  FlatMap<Activity> activities_;  // by pid
};

}  // namespace kerntop
