#pragma once

#include "model/label.hpp"
#include "model/spec.hpp"

namespace kerntop {

enum class Cause : uint8_t { cpu, quota, lock, peer, memory, disk, other };

// Has the field `explained_by`: the tabs with the evidence, the best first.
const LabelPtr& cause_label(Cause cause);

struct Culprit {
  LabelPtr label;
  LabelPtr cgroup;

  static Culprit of(const Task& task, bool certain);
  // Something that is no process, such as "[cpu.max]".
  static Culprit named(const std::string& name, LabelPtr cgroup = nullptr, bool certain = true);
  static const Culprit& unknown();
};

// A claim that a culprit caused some of one thread's stall.
struct Charge {
  Culprit culprit;
  Cause cause = Cause::other;
  LabelPtr wait;
  LabelPtr device;
  double weight = 0;
  Value caused_ns = 0;  // once it has been dealt
};

// Deals a stall out in proportion to the charges' weights, to the nanosecond. Like charges become one, and
// beyond the largest few, culprits become [other] within their cgroups. Without any weight, all goes to
// `fallback`.
std::vector<Charge> deal(Value stall_ns, std::vector<Charge> charges, Charge fallback);

}  // namespace kerntop
