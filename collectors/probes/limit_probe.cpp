#include "collectors/probes/limit_probe.hpp"

#include <bpf/bpf.h>

#include "bpf/limits.skel.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/stacks/kernel_names.hpp"

namespace kerntop {

LimitProbe::LimitProbe(Kernel& kernel)
    : tasks_(kernel.bpf_tasks()),
      symbols_(kernel.part<KernelNames>()),
      events_(OomEvents::parse_nodes(read_file("/sys/devices/system/node/has_memory").value_or("0"))) {
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<limits_bpf>>(kernel.bpf_tasks().btf());
  tasks_.launch(*bpf_);
  list_.emplace((*bpf_)->progs.list_limits);
  ring_.emplace((*bpf_)->maps.oom_kills,
                [this](std::string_view record) { kills_.push_back(load<oom_record>(record.data())); });
  kernel.hooks().add_standing([this] { return bpf_->spent_ns(); });
}

LimitProbe::~LimitProbe() = default;

std::string LimitProbe::gaps() const { return bpf_->gaps(); }

std::vector<limit_record> LimitProbe::list() {
  const std::lock_guard lock(mutex_);
  std::vector<limit_record> records;
  (*bpf_)->bss->listed_cgroups = 0;
  list_->each<limit_record>([&](const limit_record& record) { records.push_back(record); });
  tasks_.sync();
  return records;
}

std::vector<std::string> LimitProbe::callers_of(const oom_record& kill) {
  static_assert(sizeof(kernel_stack) == OOM_STACK_DEPTH * sizeof(uint64_t));
  const auto id = static_cast<uint32_t>(kill.stack);
  kernel_stack stack{};
  if (kill.stack < 0 || bpf_map_lookup_elem(bpf_map__fd((*bpf_)->maps.oom_stacks), &id, &stack) != 0)
    return {};
  return symbols_.functions(stack);
}

void LimitProbe::report_kill(const oom_record& kill, SnapshotBuilder& into) {
  const ThreadInfo nobody{Task::all(unknown_label()), true};
  const ThreadInfo victim = tasks_.table().by_key(kill.victim).value_or(nobody);
  const auto trigger = tasks_.table().by_key(kill.trigger);
  const auto cgroup = [&](uint64_t key) { return key != 0 ? tasks_.names().cgroup(key) : nullptr; };
  Event event = events_.next({kill, victim.task, trigger.value_or(nobody).task, cgroup(kill.limit_cgroup),
                              cgroup(kill.cpuset_cgroup), callers_of(kill)});
  if (!victim.watched && !(trigger && trigger->watched)) return;
  event.time_ns += wall_ns() - monotonic_ns();
  into.announce(kProcess, victim.task.process);
  into.add_event(std::move(event));
}

void LimitProbe::report_kills(int64_t tick_ns, SnapshotBuilder& into) {
  const std::lock_guard lock(mutex_);
  ring_->drain();
  if (!kills_.empty()) tasks_.sync();
  std::erase_if(kills_, [&](const oom_record& kill) {
    if (static_cast<int64_t>(kill.time_ns) > tick_ns) return false;
    report_kill(kill, into);
    return true;
  });
}

}  // namespace kerntop
