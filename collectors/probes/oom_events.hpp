#pragma once

#include "bpf/tasks/cgroup_limits.h"
#include "model/snapshot.hpp"

namespace kerntop {

// A kill's record, with names for what it refers to.
struct OomKill {
  oom_record record{};
  Task victim;
  Task trigger;
  LabelPtr limit_cgroup;  // these two may be null
  LabelPtr cpuset_cgroup;
  std::vector<std::string> callers;  // of the killer; none without kernel symbols
};

// Says of each OOM kill what had run out.
class OomEvents {
 public:
  // `machine_nodes` is the mask of the NUMA nodes that have memory.
  explicit OomEvents(uint64_t machine_nodes) : machine_nodes_(machine_nodes) {}

  // Kills must come in order, those of tasks that are not watched too. The event's time is the record's.
  Event next(const OomKill& kill);

  // The mask of a list such as "0-1,4".
  static uint64_t parse_nodes(const std::string& list);

 private:
  struct Shortage {
    std::string constraint;  // the public name of its kind
    std::string words;       // that follow "when"
    LabelPtr cgroup;
    Value limit_bytes = kUnknown;
  };

  [[nodiscard]] Shortage shortage_behind(const OomKill& kill) const;
  [[nodiscard]] bool follows_the_last(const OomKill& kill) const;

  uint64_t machine_nodes_;
  std::optional<OomKill> first_;  // the latest kill that had a cause of its own
  Shortage shortage_;             // that cause
};

}  // namespace kerntop
