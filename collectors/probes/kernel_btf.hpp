#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "bpf/faults.h"

struct bpf_object;
struct btf;

namespace kerntop {

// What the running kernel's type information says it has. Construction throws Failure if there is none, or
// if the kernel lacks something that all programs need.
class KernelBtf {
 public:
  explicit KernelBtf(bool with_lock_functions);

  [[nodiscard]] bool has_tracepoint(const std::string& name) const {
    return hooks_.contains("tp_btf/" + name);
  }
  // 0 if there is no such tracepoint.
  [[nodiscard]] int arguments_of(const std::string& tracepoint) const;
  // Whether it takes the programs' basic build; see bpf/portable.bpf.h.
  [[nodiscard]] bool needs_basic_build() const { return needs_basic_build_; }
  [[nodiscard]] const btrfs_layout& btrfs() const { return btrfs_; }
  // Turns off the programs whose tracepoint or function this kernel lacks.
  void skip_missing_hooks(bpf_object* object) const;

  // All types. They take several MiB, so they are kept only until release_types(), and then read again.
  [[nodiscard]] std::shared_ptr<btf> types() const;
  void release_types() const;

 private:
  void note_hook(const btf* kernel, uint32_t id, bool with_lock_functions);

  std::unordered_map<std::string, int> hooks_;  // with the number of each tracepoint's arguments
  bool needs_basic_build_ = false;
  btrfs_layout btrfs_{};
  mutable std::mutex mutex_;
  mutable std::shared_ptr<btf> types_;
};

}  // namespace kerntop
