#include "collectors/probes/oom_events.hpp"

#include <fmt/core.h>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

constexpr int64_t kMostNodes = 64;
// These two serve only where the killer's callers have no names. No charge that can end in a kill is larger
// than a batch, but others free pages meanwhile.
constexpr int64_t kMostRoomBytes = 2 << 20;
constexpr int64_t kLongestGroupKillNs = 2 * kSecond;

std::string name_and_pid(const Label& process) {
  return process.pid != 0 ? fmt::format("{} {}", process.name, process.pid) : process.name;
}

FieldValue pid_or_null(const Label& process) {
  return process.pid != 0 ? FieldValue(int64_t{process.pid}) : FieldValue();
}

FieldValue name_or_null(const LabelPtr& label) { return label ? FieldValue(label->name) : FieldValue(); }

bool is_called_from(const OomKill& kill, std::initializer_list<std::string_view> name_parts) {
  return std::ranges::any_of(kill.callers, [&](const std::string& caller) {
    return std::ranges::any_of(name_parts, [&](auto part) { return caller.find(part) != std::string::npos; });
  });
}

// Being full proves little: a cgroup's cache keeps it at its limit while the machine runs out.
bool is_for_cgroup(const OomKill& kill) {
  if (is_called_from(kill, {"mem_cgroup_out_of_memory", "mem_cgroup_oom", "try_charge", "memory_max_write"}))
    return true;
  return !is_called_from(kill, {"alloc_pages", "alloc_frozen_pages"}) && kill.limit_cgroup &&
         kill.record.room_bytes < kMostRoomBytes;
}

bool is_group_member(const OomKill& kill) {
  return is_called_from(kill, {"oom_kill_memcg_member", "mem_cgroup_scan_tasks"});
}

std::string node_words(uint64_t mask) {
  std::vector<std::string> nodes;
  for (int64_t node = 0; node < kMostNodes; ++node) {
    if ((mask >> node & 1U) != 0) nodes.push_back(std::to_string(node));
  }
  return (nodes.size() > 1 ? "NUMA nodes " : "NUMA node ") + join(nodes, ",");
}

}  // namespace

uint64_t OomEvents::parse_nodes(const std::string& list) {
  uint64_t mask = 0;
  for (const std::string& range : split(list, ",\n")) {
    const int64_t last = number_after(range.substr(range.find('-') + 1), "").value_or(-1);
    for (int64_t node = std::max<int64_t>(number_after(range, "").value_or(0), 0);
         node <= std::min(last, kMostNodes - 1); ++node)
      mask |= uint64_t{1} << node;
  }
  return mask;
}

OomEvents::Shortage OomEvents::shortage_behind(const OomKill& kill) const {
  const oom_record& record = kill.record;
  if (is_called_from(kill, {"moom_callback"})) return {"sysrq", "it was asked to through SysRq"};
  const std::string trigger =
      kill.trigger.process->key == kill.victim.process->key ? "it" : name_and_pid(*kill.trigger.process);
  const std::string asked = trigger + " asked for more memory than ";
  if (is_for_cgroup(kill)) {
    if (!kill.limit_cgroup) return {"memory.max", asked + "a cgroup's memory.max"};
    const auto limit_bytes = static_cast<Value>(record.limit_bytes);
    const std::string limit = fmt::format("memory.max of {} in cgroup {}",
                                          format_value(Unit::bytes, limit_bytes), kill.limit_cgroup->name);
    return {"memory.max", (is_called_from(kill, {"memory_max_write"}) ? trigger + " set " : asked) + limit,
            kill.limit_cgroup, limit_bytes};
  }
  const auto restricts = [&](uint64_t nodes) { return nodes != 0 && (machine_nodes_ & ~nodes) != 0; };
  if (restricts(record.policy_nodes) && record.policy_nodes != record.cpuset_nodes)
    return {"mempolicy",
            asked + node_words(record.policy_nodes) + " had, to which its memory policy binds it"};
  if (restricts(record.cpuset_nodes) && kill.cpuset_cgroup) {
    return {"cpuset",
            fmt::format("{}{} had, to which cpuset.mems in cgroup {} confines it", asked,
                        node_words(record.cpuset_nodes), kill.cpuset_cgroup->name),
            kill.cpuset_cgroup};
  }
  return {"machine", asked + "the machine had"};
}

// The first victim's memory is being freed by then, so the cause can no longer be seen.
bool OomEvents::follows_the_last(const OomKill& kill) const {
  if (!first_ || first_->record.trigger != kill.record.trigger) return false;
  if (!kill.callers.empty()) return is_group_member(kill);
  return kill.record.limit_cgroup == first_->record.limit_cgroup &&
         static_cast<int64_t>(kill.record.time_ns - first_->record.time_ns) < kLongestGroupKillNs;
}

Event OomEvents::next(const OomKill& kill) {
  const bool follows = follows_the_last(kill);
  if (!follows) {
    first_ = kill;
    shortage_ = shortage_behind(kill);
  }
  const Label& victim = *kill.victim.process;
  const LabelPtr leader = follows && first_ && is_group_member(kill) ? first_->victim.process : nullptr;
  const auto rss = static_cast<Value>(kill.record.rss_bytes);
  const std::string reason = leader ? fmt::format("under memory.oom.group, after it had killed {} when {}",
                                                  name_and_pid(*leader), shortage_.words)
                                    : "when " + shortage_.words;
  return {
      "oom_kill",
      static_cast<int64_t>(kill.record.time_ns),
      fmt::format("The OOM killer killed {} at {}, {}", name_and_pid(victim), format_value(Unit::bytes, rss),
                  reason),
      {{"pid", pid_or_null(victim)},
       {"name", victim.name},
       {"cgroup", name_or_null(kill.victim.cgroup)},
       {"rss_bytes", rss},
       {"limit_bytes", shortage_.limit_bytes != kUnknown ? FieldValue(shortage_.limit_bytes) : FieldValue()},
       {"trigger_pid", pid_or_null(*kill.trigger.process)},
       {"limit_cgroup", name_or_null(shortage_.cgroup)},
       {"constraint", shortage_.constraint},
       {"group_leader_pid", leader ? pid_or_null(*leader) : FieldValue()}}};
}

}  // namespace kerntop
