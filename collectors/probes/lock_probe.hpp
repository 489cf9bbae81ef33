#pragma once

#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/bpf_object.hpp"

struct locks_bpf;

namespace kerntop {

// The programs that time waits for kernel locks and file locks.
class LockProbe {
 public:
  explicit LockProbe(Kernel& kernel);
  LockProbe(const LockProbe&) = delete;
  LockProbe& operator=(const LockProbe&) = delete;
  ~LockProbe();

  // The probe, if it sees more than file locks on this kernel. Throws Failure.
  static LockProbe& with_contention(Kernel& kernel);

  Bpf<locks_bpf>& bpf() { return *bpf_; }
  [[nodiscard]] const HookPtr& hook() const { return hook_; }

 private:
  std::unique_ptr<Bpf<locks_bpf>> bpf_;
  HookPtr hook_;
};

}  // namespace kerntop
