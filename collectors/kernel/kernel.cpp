#include "collectors/kernel/kernel.hpp"

#include "bpf/locks.skel.h"
#include "bpf/reclaim.skel.h"
#include "collectors/kernel/fault_probe.hpp"
#include "collectors/kernel/lock_labels.hpp"
#include "collectors/kernel/privileges.hpp"
#include "collectors/kernel/proc_tasks.hpp"
#include "collectors/kernel/sched_probe.hpp"
#include "collectors/kernel/tracefs.hpp"

namespace kerntop {

Kernel::Kernel(Capture capture, int64_t interval_ns)
    : capture_(std::move(capture)), interval_ns_(interval_ns) {}

Kernel::~Kernel() = default;

template <typename Part, typename Make>
Part& Kernel::get(Lazy<Part>& lazy, Make make) {
  const std::lock_guard lock(lazy.mutex);
  try {
    if (!lazy.part && lazy.failure.empty()) lazy.part = make();
  } catch (const Failure& failure) {
    lazy.failure = failure.what();
  }
  if (!lazy.part) throw Failure(lazy.failure);
  lazy.ready = true;
  return *lazy.part;
}

size_t Kernel::table_entries() const {
  if (capture_.table_entries != 0) return capture_.table_entries;
  return std::clamp<size_t>(static_cast<size_t>(libbpf_num_possible_cpus()) * 512, 4096, 65536);
}

BpfTasks& Kernel::bpf_tasks() {
  return get(bpf_tasks_, [this] {
    if (const std::string missing = missing_bpf_privileges(); !missing.empty()) throw Failure(missing);
    return std::make_unique<BpfTasks>(capture_, cgroups_.uses_v1(), interval_ns_);
  });
}

TaskSource& Kernel::tasks() {
  try {
    return bpf_tasks();
  } catch (const Failure& failure) {
    return get(proc_tasks_, [&] { return std::make_unique<ProcTasks>(capture_, cgroups_, failure.what()); });
  }
}

SchedProbe& Kernel::sched() {
  return get(sched_, [this] {
    BpfTasks& tasks = bpf_tasks();
    const std::lock_guard turn(loading_);
    return std::make_unique<SchedProbe>(tasks);
  });
}

FaultProbe& Kernel::faults() {
  return get(faults_, [this] {
    BpfTasks& tasks = bpf_tasks();
    const std::lock_guard turn(loading_);
    return std::make_unique<FaultProbe>(tasks, capture_.follow != nullptr);
  });
}

Bpf<locks_bpf>& Kernel::locks() {
  return get(locks_, [this] {
    BpfTasks& tasks = bpf_tasks();
    if (!tasks.btf().has_tracepoint("contention_begin"))
      fail("this kernel has no contention tracepoints (Linux 5.19 or later has them)");
    const std::lock_guard turn(loading_);
    auto bpf = std::make_unique<Bpf<locks_bpf>>();
    (*bpf)->rodata->count_idle = capture_.watches_all();
    bpf_map__set_max_entries((*bpf)->maps.stacks, static_cast<uint32_t>(table_entries() / 2 + 1));
    tasks.launch(*bpf);
    return bpf;
  });
}

Bpf<reclaim_bpf>& Kernel::reclaim() {
  return get(reclaim_, [this] {
    BpfTasks& tasks = bpf_tasks();
    const std::lock_guard turn(loading_);
    auto bpf = std::make_unique<Bpf<reclaim_bpf>>();
    tasks.launch(*bpf);
    return bpf;
  });
}

LockLabels& Kernel::lock_labels() {
  return get(lock_labels_, [] { return std::make_unique<LockLabels>(); });
}

Tracefs& Kernel::tracefs() {
  return get(tracefs_, [] { return std::make_unique<Tracefs>(); });
}

}  // namespace kerntop
