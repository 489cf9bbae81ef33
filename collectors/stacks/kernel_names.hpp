#pragma once

#include <mutex>
#include <span>

#include "base/flat_map.hpp"
#include "bpf/locks/locks.h"
#include "collectors/stacks/symbols.hpp"
#include "model/label.hpp"

namespace kerntop {

// Names locks and stacks. Safe to use from any thread.
class KernelNames {
 public:
  KernelNames();
  // With the symbols of another kernel, in the format of /proc/kallsyms.
  explicit KernelNames(std::istream& kallsyms);

  LabelPtr lock(const lock_identity& identity);
  LabelPtr stack(const kernel_stack& frames);
  // For a lock that has a better name than its address: a path, say.
  LabelPtr named_lock(uint64_t address, const std::string& type, const std::string& name);
  // The names of all its frames that have one, innermost first.
  std::vector<std::string> functions(const kernel_stack& frames);
  // The same for those of the addresses that are in scheduling or locking code.
  std::vector<std::string> waiting_functions(std::span<const uint64_t> addresses);
  // Without symbols, whatever may be one counts.
  bool is_function(uint64_t address);
  // Why there are no symbols, with the remedy; empty if there are.
  std::string caveat();

  static const LabelPtr& type(uint32_t lock_type);
  static const LabelPtr& missing_stack();

 private:
  const Symbols& symbols();
  void reload_if_stale();
  [[nodiscard]] std::string address_text(uint64_t address) const;
  LabelPtr& cached(uint64_t key);

  std::mutex mutex_;
  bool hidden_;
  std::optional<Symbols> symbols_;
  int64_t loaded_ns_ = 0;
  int64_t checked_ns_ = 0;
  int64_t hotplug_count_ = 0;
  uint64_t salt_;
  FlatMap<LabelPtr> cache_;
};

}  // namespace kerntop
