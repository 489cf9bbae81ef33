#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "bpf/tasks/files.h"
#include "collectors/loading/trimmed_btf.hpp"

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
  // Whether it takes the programs' basic build; see bpf/common/portable.bpf.h.
  [[nodiscard]] bool needs_basic_build() const { return needs_basic_build_; }
  // For bpf/common/direct_loads.bpf.h.
  [[nodiscard]] uint32_t word_type() const { return word_type_; }
  [[nodiscard]] const btrfs_layout& btrfs() const { return btrfs_; }
  // Tells each program of its hook's type, or turns it off if this kernel lacks the hook.
  void find_hooks(bpf_object* object) const;
  // The types that the object's relocations need, as raw BTF.
  [[nodiscard]] std::string types_for(const bpf_object* object) const;

  // All types. They take several MiB, so they are kept only until release_types(), and then read again.
  [[nodiscard]] std::shared_ptr<btf> types() const;
  void release_types() const;

 private:
  struct Hook {
    uint32_t type_id = 0;  // 0 for a function, which libbpf finds itself
    int arguments = 0;     // of a tracepoint
  };

  void note_hook(const btf* kernel, uint32_t id, bool with_lock_functions);

  std::unordered_map<std::string, Hook> hooks_;  // by section name
  BtfTrimmer trimmer_;
  bool needs_basic_build_ = false;
  uint32_t word_type_ = 0;
  btrfs_layout btrfs_{};
  mutable std::mutex mutex_;
  mutable std::shared_ptr<btf> types_;
};

}  // namespace kerntop
