#pragma once

#include <functional>

#include "base/handles.hpp"
#include "collectors/userspace/process/memory.hpp"

namespace kerntop {

// Another process's memory. Every call may wait for its mmap_lock, so this is for a helper's children alone.
// It goes through /proc because that wait, unlike process_vm_readv's, ends when the reader is killed.
// No page is ever faulted in: that could mean to wait for a file system, with the target's mmap_lock held.
class LiveMemory : public Memory {
 public:
  // Gives the start of a range whose pages are neither mapped in nor in swap, or nothing if it is unknown.
  using ReadAbsent = std::function<std::string(uint64_t address, size_t bytes)>;

  // Of /proc/PID/mem and /proc/PID/pagemap. Without `read_absent`, a read ends at the first absent page.
  LiveMemory(Fd memory, Fd page_map, ReadAbsent read_absent = {})
      : memory_(std::move(memory)), page_map_(std::move(page_map)), read_absent_(std::move(read_absent)) {}

 private:
  std::string fetch(uint64_t address, size_t bytes) override;

  Fd memory_;
  Fd page_map_;
  ReadAbsent read_absent_;
};

// A file's bytes, by offset.
class FileMemory : public Memory {
 public:
  explicit FileMemory(Fd file) : file_(std::move(file)) {}

 private:
  std::string fetch(uint64_t offset, size_t bytes) override;

  Fd file_;
};

}  // namespace kerntop
