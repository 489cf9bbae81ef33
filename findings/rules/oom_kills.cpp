// The kills that the hooks saw in this interval.
#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/kills.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

// The tab has announced the victim, unless the frame is damaged or has been trimmed.
Task victim_of(const Snapshot& tab, const Event& kill) {
  const auto text = [&](const char* field) {
    const auto* value = find_field<std::string>(kill.fields, field);
    return value != nullptr ? named_label(*value) : unknown_label();
  };
  Task victim{text("name"), text("name"), text("cgroup"), nullptr};
  const auto* pid = find_field<int64_t>(kill.fields, "pid");
  const auto processes = tab.spec->dimension(kProcess);
  if (pid == nullptr || !processes) return victim;
  for (const LabelPtr& process : tab.labels[*processes]) {
    if (process->pid == *pid) victim.process = process;
  }
  return victim;
}

Party what_ran_out(const Event& kill) {
  const auto* limiter = find_field<std::string>(kill.fields, "limit_cgroup");
  const auto* given = find_field<std::string>(kill.fields, "constraint");
  // Earlier releases told only these two apart.
  const std::string constraint = given != nullptr ? *given : limiter != nullptr ? "memory.max" : "machine";
  return kills::what_ran_out(constraint, limiter != nullptr ? *limiter : "");
}

Finding kill_finding(const Inquiry& inquiry, const Event& kill, const Task& victim) {
  const auto* leader = find_field<int64_t>(kill.fields, "group_leader_pid");
  // The kills under one memory.oom.group are one finding, which the first of them tells.
  const auto* pid = leader != nullptr ? leader : find_field<int64_t>(kill.fields, "pid");
  Party party = inquiry.party(*victim.process);
  if (is_named(*victim.cgroup)) party.cgroup = victim.cgroup->name;
  return {.id = kills::id_of(pid != nullptr ? static_cast<uint64_t>(*pid) : victim.process->key),
          .kind = FindingKind::oom_kill,
          .harm = Harm::kills,
          .size = leader != nullptr ? kills::kFollowerSize : 1,
          .sentence = kill.sentence,
          .since_ns = kill.time_ns,
          .certain = true,
          .victims = {party},
          .culprit = what_ran_out(kill),
          .confirm = kills::kConfirmation};
}

// Has the first kill of each group say how many followed it.
void count_members(std::vector<Finding>& found) {
  FlatMap<int64_t> members;
  for (const Finding& kill : found) members[kill.id] += kill.size == kills::kFollowerSize ? 1 : 0;
  for (Finding& kill : found) {
    if (kill.size != kills::kFollowerSize && members[kill.id] > 0)
      kill.sentence += fmt::format(", and then {} more under memory.oom.group", members[kill.id]);
  }
}

}  // namespace

std::vector<Finding> rules::oom_kills(const Inquiry& inquiry) {
  std::vector<Finding> found;
  for (const SnapshotPtr& tab : inquiry.frame.tabs) {
    for (auto event = tab->events.rbegin(); event != tab->events.rend(); ++event) {
      if (event->kind != name_of(FindingKind::oom_kill)) continue;
      const Task victim = victim_of(*tab, *event);
      if (inquiry.admits(*tab, victim)) found.push_back(kill_finding(inquiry, *event, victim));
    }
  }
  count_members(found);
  return found;
}

}  // namespace kerntop
