#include "collectors/probes/kernel.hpp"

#include "bpf/locks.skel.h"
#include "bpf/reclaim.skel.h"
#include "collectors/probes/fault_probe.hpp"
#include "collectors/probes/hook_costs.hpp"
#include "collectors/probes/privileges.hpp"
#include "collectors/probes/sched_probe.hpp"
#include "collectors/stacks/lock_labels.hpp"
#include "collectors/tasks/proc_tasks.hpp"
#include "collectors/tracefs/tracefs.hpp"

namespace kerntop {

Kernel::Kernel(Capture capture, int64_t interval_ns)
    : capture_(std::move(capture)), interval_ns_(interval_ns) {
  hook_cost::own_call_ns();
}

Kernel::~Kernel() {
  while (!parts_.empty()) parts_.pop_back();
}

void* Kernel::find_or_make(std::type_index type, const std::function<std::shared_ptr<void>()>& make) {
  std::unique_lock all(slots_mutex_);
  Slot& slot = slots_[type];
  all.unlock();
  const std::lock_guard own(slot.mutex);
  try {
    if (slot.part == nullptr && slot.failure.empty()) {
      std::shared_ptr<void> made = make();
      all.lock();
      slot.part = parts_.emplace_back(std::move(made)).get();
    }
  } catch (const Failure& failure) {
    slot.failure = failure.what();
  }
  if (slot.part == nullptr) throw Failure(slot.failure);
  return slot.part;
}

size_t Kernel::usual_table_entries(int64_t cpus) {
  return std::clamp<size_t>(static_cast<size_t>(cpus) * 512, 4096, 65536);
}

BpfTasks& Kernel::bpf_tasks() {
  return get<BpfTasks>([this] {
    if (const std::string missing = missing_bpf_privileges(); !missing.empty()) throw Failure(missing);
    auto tasks = std::make_unique<BpfTasks>(capture_, cgroups_.uses_v1(), interval_ns_);
    btf_ = &tasks->btf();
    return tasks;
  });
}

TaskSource& Kernel::tasks() {
  try {
    return bpf_tasks();
  } catch (const Failure& failure) {
    return get<ProcTasks>([&] { return std::make_unique<ProcTasks>(capture_, cgroups_, failure.what()); });
  }
}

SchedProbe& Kernel::sched() {
  return get<SchedProbe>([this] {
    BpfTasks& tasks = bpf_tasks();
    const std::lock_guard turn(loading_);
    return std::make_unique<SchedProbe>(tasks, hooks_switches_);
  });
}

FaultProbe& Kernel::faults() {
  return get<FaultProbe>([this] {
    BpfTasks& tasks = bpf_tasks();
    const std::lock_guard turn(loading_);
    auto probe = std::make_unique<FaultProbe>(tasks, capture_.follow != nullptr, hooks_switches_);
    faults_ = probe.get();
    return probe;
  });
}

Bpf<locks_bpf>& Kernel::locks() {
  if (!bpf_tasks().btf().has_tracepoint("contention_begin"))
    fail("this kernel has no contention tracepoints (Linux 5.19 or later has them)");
  return any_lock_hooks();
}

Bpf<locks_bpf>& Kernel::any_lock_hooks() {
  return get<Bpf<locks_bpf>>([this] {
    BpfTasks& tasks = bpf_tasks();
    const std::lock_guard turn(loading_);
    auto bpf = std::make_unique<Bpf<locks_bpf>>(tasks.btf());
    (*bpf)->rodata->count_idle = capture_.watches_all();
    bpf_map__set_max_entries((*bpf)->maps.stacks, static_cast<uint32_t>(table_entries() / 2 + 1));
    tasks.launch(*bpf);
    return bpf;
  });
}

Bpf<reclaim_bpf>& Kernel::reclaim() {
  return get<Bpf<reclaim_bpf>>([this] {
    BpfTasks& tasks = bpf_tasks();
    const std::lock_guard turn(loading_);
    auto bpf = std::make_unique<Bpf<reclaim_bpf>>(tasks.btf());
    tasks.launch(*bpf);
    return bpf;
  });
}

bool Kernel::hooks_faults() const {
  const FaultProbe* probe = faults_;
  return probe != nullptr && probe->hooks_every_fault();
}

void Kernel::release_types() {
  if (const KernelBtf* btf = btf_) btf->release_types();
}

LockLabels& Kernel::lock_labels() {
  return get<LockLabels>([] { return std::make_unique<LockLabels>(); });
}

Tracefs& Kernel::tracefs() {
  return get<Tracefs>([] { return std::make_unique<Tracefs>(); });
}

}  // namespace kerntop
