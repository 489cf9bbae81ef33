#pragma once

#include <unordered_map>

#include "collectors/userspace/memory_reads.hpp"
#include "model/label.hpp"

namespace kerntop {

class TaskTable;

// The command lines of processes, cut after kCommandBytes. For one thread at a time.
class Commands {
 public:
  static constexpr size_t kMostReadsPerFrame = 512;

  // Waits for the kernel's task table, if that is still being set up.
  explicit Commands(Kernel& kernel);

  // For those that are read from now on.
  void set_masked(bool masked) { masked_ = masked; }
  // Call it once for each frame, with all its process labels, the most wanted first; repeats do no harm. It
  // has those read that are new or have called exec, and waits for them no longer than `patience_ns`.
  void update(std::span<const LabelPtr> processes, int64_t patience_ns = 0);
  // The label with the field `command`, which is empty for a kernel thread, or the label itself while that is
  // not known. It is the same pointer for as long as the label and the command are.
  LabelPtr with_command(const LabelPtr& process);

 private:
  struct Entry {
    std::optional<std::string> command;
    bool settled = false;  // it has been read, or never can be
    uint64_t program = 0;  // changes with each exec
    uint64_t frame = 0;    // the latest that had it
    LabelPtr plain;
    LabelPtr labelled;
  };
  struct Asked {
    uint64_t key;
    uint64_t program;
  };

  [[nodiscard]] std::optional<uint64_t> live_program(uint64_t process_key) const;
  void accept(const std::vector<MemoryAnswer>& answers);

  TaskTable& table_;
  MemoryReads reads_;
  std::unordered_map<uint64_t, Entry> entries_;
  std::unordered_map<int32_t, Asked> asked_;
  bool masked_ = false;
  uint64_t frame_ = 0;
  int64_t next_sweep_ns_ = 0;
};

// The bytes of /proc/PID/cmdline as one line, which ends in "..." if it was cut.
std::string command_text(std::string cmdline);

}  // namespace kerntop
