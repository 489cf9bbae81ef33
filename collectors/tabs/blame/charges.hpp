#pragma once

#include "model/culprit.hpp"
#include "model/spec.hpp"
#include "model/wait_kinds.hpp"

namespace kerntop {

// Has the field `explained_by`: the tabs with the evidence, the best first.
const LabelPtr& cause_label(Cause cause);

// Stands for the kind at the level `wait`.
LabelPtr wait_label(const WaitKind& kind);

// A culprit as a fact has it.
struct CulpritLabels {
  LabelPtr label;
  LabelPtr cgroup;

  static CulpritLabels of(const Task& task, bool certain);
  // Something that is no process.
  static CulpritLabels named(const Culprit& culprit, LabelPtr cgroup = nullptr, bool certain = true);
  static const CulpritLabels& unknown();
  // Processes that are too small for rows of their own, without a cgroup.
  static const CulpritLabels& others();
};

// A claim that a culprit caused some of one thread's stall.
struct Charge {
  CulpritLabels culprit;
  Cause cause = Cause::other;
  LabelPtr wait;
  LabelPtr device;
  double weight = 0;
  Value caused_ns = 0;  // once it has been dealt
  LabelPtr lock_site;   // the function that asked for a kernel lock
};

// Appends `more`, with weights that add up to `weight`.
void append_scaled(std::vector<Charge>& all, std::vector<Charge> more, double weight);

// Deals a stall out in proportion to the charges' weights, to the nanosecond. Like charges become one, and
// beyond the largest few, culprits become [other] within their cgroups. Without any weight, all goes to
// `fallback`.
std::vector<Charge> deal(Value stall_ns, std::vector<Charge> charges, Charge fallback);

}  // namespace kerntop
