#pragma once

#include "base/handles.hpp"

namespace kerntop {

// Another process's memory. Every call may wait for its mmap_lock, so this is for a helper's children alone.
// It goes through /proc because that wait, unlike process_vm_readv's, ends when the reader is killed.
class TargetMemory {
 public:
  explicit TargetMemory(int32_t tid);

  // The errno, if it could not be opened.
  [[nodiscard]] int error() const { return error_; }
  // Pages that are neither in memory nor in swap read as zeros: to fault one in could mean to wait for a file
  // system, with the target's mmap_lock held. The result ends with the last page that could be read.
  [[nodiscard]] std::string read(uint64_t address, size_t bytes) const;

 private:
  Fd memory_;
  Fd pages_;
  int error_ = 0;
};

// Why a process's memory could not be opened, with the remedy.
std::string unreadable_memory_text(int error);
// Such as /proc/811/maps. A thread's id will do for its process's, and still does when the leader has exited.
std::string proc_path(int32_t tid, std::string_view name);
// The fields of /proc/PID/stat that follow the name, or none.
std::vector<std::string> stat_fields(int32_t pid);

}  // namespace kerntop
