#pragma once

#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/bpf_object.hpp"

struct reclaim_bpf;

namespace kerntop {

// The programs that mark the time that a thread spends reclaiming or compacting memory.
class ReclaimProbe {
 public:
  explicit ReclaimProbe(Kernel& kernel);
  ReclaimProbe(const ReclaimProbe&) = delete;
  ReclaimProbe& operator=(const ReclaimProbe&) = delete;
  ~ReclaimProbe();

  [[nodiscard]] const HookPtr& hook() const { return hook_; }

 private:
  std::unique_ptr<Bpf<reclaim_bpf>> bpf_;
  HookPtr hook_;
};

}  // namespace kerntop
