// The kills that the hooks saw in this interval.
#include "base/text.hpp"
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

Finding kill_finding(const Inquiry& inquiry, const Event& kill, const Task& victim) {
  const auto* pid = find_field<int64_t>(kill.fields, "pid");
  const auto* limiter = find_field<std::string>(kill.fields, "limit_cgroup");
  Party party = inquiry.party(*victim.process);
  if (is_named(*victim.cgroup)) party.cgroup = victim.cgroup->name;
  return {.id = mix(hash_text(kill.kind), pid != nullptr ? static_cast<uint64_t>(*pid) : victim.process->key),
          .kind = FindingKind::oom_kill,
          .harm = Harm::kills,
          .sentence = kill.sentence,
          .since_ns = kill.time_ns,
          .certain = true,
          .victims = {party},
          .culprit = limiter != nullptr ? Party::of({Culprit::Kind::memory_max}, *limiter)
                                        : Party::thing(CulpritType::limit, "the machine's memory"),
          .confirm = "dmesg -T | grep -i -e oom-kill -e 'killed process'"};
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
  return found;
}

}  // namespace kerntop
