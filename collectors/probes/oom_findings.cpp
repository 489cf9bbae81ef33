#include "collectors/probes/oom_findings.hpp"

#include "base/flat_map.hpp"
#include "model/builder.hpp"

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

bool is_admitted(const Snapshot& tab, const Task& victim, const Filter& filter) {
  const auto processes = tab.spec->dimension(kProcess);
  for (const uint32_t fact : filter.select(tab)) {
    if (processes && tab.label(fact, *processes)->key == victim.process->key) return true;
  }
  // The victim may have no facts of its own.
  SnapshotBuilder alone(tab.spec);
  alone.add(victim, {}, {});
  return !filter.select(alone.peek()).empty();
}

}  // namespace

std::vector<Finding> oom_findings(const SnapshotPtr& tab, const Filter& filter) {
  // A death matters more than any wait.
  constexpr double kUrgency = 1000;
  std::vector<Finding> found;
  if (!tab) return found;
  for (auto event = tab->events.rbegin(); event != tab->events.rend(); ++event) {
    if (event->kind != "oom_kill") continue;
    const Task victim = victim_of(*tab, *event);
    if (!is_admitted(*tab, victim, filter)) continue;
    found.push_back({.identity = mix(hash_text(event->kind), victim.process->key),
                     .victim = victim.process,
                     .sentence = event->sentence,
                     .urgency = kUrgency,
                     .depth = Finding::Depth::chain,
                     .incident_at_once = true});
  }
  return found;
}

}  // namespace kerntop
