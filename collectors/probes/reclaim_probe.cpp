#include "collectors/probes/reclaim_probe.hpp"

#include "bpf/reclaim.skel.h"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {

ReclaimProbe::ReclaimProbe(Kernel& kernel) {
  BpfTasks& tasks = kernel.bpf_tasks();
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<reclaim_bpf>>(tasks.btf());
  tasks.load_beside(*bpf_);
  hook_ = kernel.hooks().add(bpf_->hook_terms("reclaims", [&tasks] { tasks.forget(LOOSE_RECLAIM); }));
}

ReclaimProbe::~ReclaimProbe() = default;

}  // namespace kerntop
