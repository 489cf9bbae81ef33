#pragma once

#include <string>
#include <unordered_set>

#include "bpf/faults.h"

struct bpf_object;

namespace kerntop {

// What the running kernel's type information says it has. Construction throws Failure if there is none.
class KernelBtf {
 public:
  explicit KernelBtf(bool with_lock_functions);

  [[nodiscard]] bool has_tracepoint(const std::string& name) const {
    return hooks_.contains("tp_btf/" + name);
  }
  // Whether sched_switch says why a task left its CPU, as it does since Linux 5.18.
  [[nodiscard]] bool switch_has_state() const { return switch_has_state_; }
  [[nodiscard]] const btrfs_layout& btrfs() const { return btrfs_; }
  // Turns off the programs whose tracepoint or function this kernel lacks.
  void skip_missing_hooks(bpf_object* object) const;

 private:
  std::unordered_set<std::string> hooks_;
  bool switch_has_state_ = false;
  btrfs_layout btrfs_{};
};

}  // namespace kerntop
