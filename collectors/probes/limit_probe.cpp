#include "collectors/probes/limit_probe.hpp"

#include "bpf/limits.skel.h"
#include "collectors/kernel/kernel.hpp"

namespace kerntop {
namespace {

std::string name_and_pid(const Label& process) {
  return process.pid != 0 ? fmt::format("{} {}", process.name, process.pid) : process.name;
}

FieldValue pid_or_null(const Label& process) {
  return process.pid != 0 ? FieldValue(int64_t{process.pid}) : FieldValue();
}

Event kill_event(const oom_record& kill, const Task& victim, const Task& trigger, const LabelPtr& limiter) {
  const auto rss = static_cast<Value>(kill.rss_bytes);
  const auto limit = static_cast<Value>(kill.limit_bytes);
  const std::string asker =
      trigger.process->key == victim.process->key ? "it" : name_and_pid(*trigger.process);
  const std::string shortage =
      limiter ? fmt::format("memory.max of {} in cgroup {}", format_value(Unit::bytes, limit), limiter->name)
              : "the machine had";
  return {"oom_kill",
          static_cast<int64_t>(kill.time_ns) + wall_ns() - monotonic_ns(),
          fmt::format("The OOM killer killed {} at {}, when {} asked for more memory than {}",
                      name_and_pid(*victim.process), format_value(Unit::bytes, rss), asker, shortage),
          {{"pid", pid_or_null(*victim.process)},
           {"name", victim.process->name},
           {"cgroup", victim.cgroup ? FieldValue(victim.cgroup->name) : FieldValue()},
           {"rss_bytes", rss},
           {"limit_bytes", limiter ? FieldValue(limit) : FieldValue()},
           {"trigger_pid", pid_or_null(*trigger.process)},
           {"limit_cgroup", limiter ? FieldValue(limiter->name) : FieldValue()}}};
}

}  // namespace

LimitProbe::LimitProbe(Kernel& kernel) : tasks_(kernel.bpf_tasks()) {
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<limits_bpf>>(kernel.bpf_tasks().btf());
  tasks_.launch(*bpf_);
  list_.emplace((*bpf_)->progs.list_limits);
  ring_.emplace((*bpf_)->maps.oom_kills,
                [this](std::string_view record) { kills_.push_back(load<oom_record>(record.data())); });
}

LimitProbe::~LimitProbe() = default;

std::vector<limit_record> LimitProbe::list() {
  const std::lock_guard lock(mutex_);
  std::vector<limit_record> records;
  (*bpf_)->bss->listed_cgroups = 0;
  list_->each<limit_record>([&](const limit_record& record) { records.push_back(record); });
  tasks_.sync();
  return records;
}

void LimitProbe::report_kills(int64_t tick_ns, SnapshotBuilder& into) {
  const std::lock_guard lock(mutex_);
  ring_->drain();
  if (!kills_.empty()) tasks_.sync();
  std::erase_if(kills_, [&](const oom_record& kill) {
    if (static_cast<int64_t>(kill.time_ns) > tick_ns) return false;
    const ThreadInfo stranger{Task::all(unknown_label()), true};
    const ThreadInfo victim = tasks_.table().by_key(kill.victim).value_or(stranger);
    const auto trigger = tasks_.table().by_key(kill.trigger);
    if (victim.watched || (trigger && trigger->watched)) {
      into.announce(kProcess, victim.task.process);
      into.add_event(kill_event(kill, victim.task, trigger.value_or(stranger).task,
                                kill.limit_cgroup != 0 ? tasks_.names().cgroup(kill.limit_cgroup) : nullptr));
    }
    return true;
  });
}

}  // namespace kerntop
