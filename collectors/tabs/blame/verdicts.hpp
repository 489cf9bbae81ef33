#pragma once

#include "model/view.hpp"

namespace kerntop {

// What one culprit did to one victim by one cause, as a snapshot of the tab has it.
struct Guilt {
  LabelPtr culprit;
  Value caused_ns = 0;
  // Those that most of the time has. Any may be [none].
  LabelPtr cgroup;
  LabelPtr wait;
  LabelPtr device;
};

// One cause of one process's stall.
struct Verdict {
  LabelPtr victim;
  LabelPtr container;
  LabelPtr cause;
  Value lost_ns = 0;
  Value threads = 0;
  std::vector<Guilt> guilts;  // the largest few, in order
  // Where many small culprits are in one cgroup.
  LabelPtr crowd;
  Value crowd_ns = 0;
};

// For each of the processes that lost the most, each cause of at least `least_ns`, the largest first.
std::vector<Verdict> verdicts(const Frame& frame, const Filter& filter, Value least_ns);

}  // namespace kerntop
