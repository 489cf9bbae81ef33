#pragma once

#include "findings/inquiry.hpp"
#include "model/wait_kinds.hpp"

namespace kerntop {

// What one culprit did to one victim by one cause.
struct Share {
  LabelPtr label;
  Culprit culprit;
  Value caused_ns = 0;
  // Those that most of the time has. Any may be [none].
  LabelPtr cgroup;
  LabelPtr wait;
  LabelPtr device;
  LabelPtr lock_site;
};

// The time that one process lost to one cause, as `blame` has it.
struct Loss {
  LabelPtr victim;
  Cause cause = Cause::other;
  Value lost_ns = 0;
  Value threads = 0;
  int64_t interval_ns = 0;    // in which it was lost
  LabelPtr cgroup;            // the victim's
  std::vector<Share> shares;  // the largest few, in order
  // The cgroup whose culprits caused the most, for when each of them is small.
  LabelPtr crowd;
  Value crowd_ns = 0;

  [[nodiscard]] bool is_own(const Share& share) const {
    return share.label->pid != 0 && share.label->pid == victim->pid;
  }
};

// For each of the processes that lost the most, each cause of at least `least_ns`, the largest first.
std::vector<Loss> losses(const Inquiry& inquiry, Value least_ns);

// The same victims' losses to the same causes, in that order, over the last few seconds. One interval's
// largest culprit is often not that of the trouble. Processes that have no share in the present loss are left
// out.
std::vector<Loss> recent_losses(const Inquiry& inquiry, const std::vector<Loss>& present);

inline double share_of(Value part, Value whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<Value>(whole, 1));
}

// The largest single part of any process's stall, in a view of `why` by process.
struct LargestStall {
  Value time_ns = 0;
  View::Row victim = View::kRoot;
  StallPart part = StallPart::other;
};
LargestStall largest_stall(View& why);

// The measure of `why` that holds a part, and what a thread does meanwhile.
struct StallColumn {
  StallPart part;
  std::string_view measure;
  std::string_view activity;
};
// In the order of StallPart.
inline constexpr std::array kStallColumns{
    StallColumn{StallPart::cpu, "cpu_wait_ns", "waiting for a CPU"},
    StallColumn{StallPart::quota, "throttled_ns", "throttled by a CPU quota"},
    StallColumn{StallPart::lock, "lock_wait_ns", "waiting for locks"},
    StallColumn{StallPart::reclaim, "reclaim_ns", "reclaiming memory"},
    StallColumn{StallPart::fault, "fault_wait_ns", "in major faults"},
    StallColumn{StallPart::io, "io_wait_ns", "waiting for I/O"},
    StallColumn{StallPart::other, "other_wait_ns", "in other stalls"},
};

}  // namespace kerntop
