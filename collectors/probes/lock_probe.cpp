#include "collectors/probes/lock_probe.hpp"

#include <bpf/bpf.h>

#include "bpf/locks.skel.h"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {

LockProbe::LockProbe(Kernel& kernel) {
  BpfTasks& tasks = kernel.bpf_tasks();
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<locks_bpf>>(tasks.btf());
  (*bpf_)->rodata->count_idle = kernel.capture().watches_all();
  bpf_map__set_max_entries((*bpf_)->maps.stacks, static_cast<uint32_t>(kernel.table_entries() / 2 + 1));
  tasks.load_beside(*bpf_);
  hook_ = kernel.hooks().add(bpf_->hook_terms("lock waits", [this, &tasks] {
    const bpf_map* spinning = (*bpf_)->maps.spinning;
    const std::vector<char> zeros(bpf_map__value_size(spinning) * static_cast<size_t>(possible_cpus()));
    const uint32_t only_key = 0;
    bpf_map_update_elem(bpf_map__fd(spinning), &only_key, zeros.data(), BPF_ANY);
    tasks.forget(LOOSE_LOCK_WAIT);
  }));
}

LockProbe::~LockProbe() = default;

LockProbe& LockProbe::with_contention(Kernel& kernel) {
  if (!kernel.bpf_tasks().btf().has_tracepoint("contention_begin"))
    fail("this kernel has no contention tracepoints (Linux 5.19 or later has them)");
  return kernel.part<LockProbe>();
}

}  // namespace kerntop
