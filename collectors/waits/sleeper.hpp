#pragma once

#include "collectors/waits/kernel_memory.hpp"

namespace kerntop {

class KernelNames;

// A thread whose wait is to be recognised, and the clues to it. Each is read when it is first asked for.
class Sleeper {
 public:
  Sleeper(KernelMemory& kernel_memory, KernelNames& kernel_names, const thread_record& thread_record,
          LabelPtr label)
      : memory(kernel_memory), labels(kernel_names), record(thread_record), thread(std::move(label)) {}

  [[nodiscard]] KernelObject task() const { return memory.at(record.task); }
  [[nodiscard]] bool is(thread_flag flag) const { return (record.flags & flag) != 0; }
  [[nodiscard]] bool calls(std::initializer_list<int> syscalls) const;
  [[nodiscard]] sleep_class sleep() const;
  // The file behind an argument of its system call, if that is a descriptor.
  [[nodiscard]] KernelObject file_argument(size_t index) const;

  // Its kernel functions, innermost first; none if the kernel hides its symbols.
  const std::vector<std::string>& functions();
  // Whether one of them begins with one of these.
  bool is_in(std::initializer_list<std::string_view> prefixes);

  // The part of its kernel stack that is in use. Holes in it still hold what earlier calls left there.
  const std::vector<uint64_t>& stack_words();
  // The words there that may point to something, each once.
  std::vector<KernelObject> pointers_on_stack();
  std::vector<KernelObject> inodes_on_stack();
  // The places there that hold its own task's address, as every kind of waiter's entry does.
  std::vector<KernelObject> mentions_of_task();
  // The wait_queue_entry by which it is on a wait queue, or null.
  KernelObject queue_entry();
  bool is_queued_on(const KernelObject& wait_queue_head);
  // What may be the head of that queue. There are several if epoll or the like is on it too.
  std::vector<KernelObject> queue_heads();
  // The nodes of a list of waiters that are no waiters. Each waiter has its task `task_offset` from its node.
  const std::vector<uint64_t>& non_waiters(KernelMemory::Ring& ring, int64_t task_offset);

  KernelMemory& memory;
  KernelNames& labels;
  const thread_record& record;
  const LabelPtr thread;
  // Set by a mechanism that has found it to wait for work, so that no other is tried.
  bool is_idle = false;

 private:
  std::optional<std::vector<std::string>> functions_;
  std::optional<std::vector<uint64_t>> stack_words_;
  uint64_t stack_pointer_ = 0;
  std::optional<KernelObject> queue_entry_;
};

// The pipe_inode_info of a file, or null.
KernelObject pipe_of(const KernelObject& file);
// The file that a task has under a descriptor, or null.
KernelObject open_file(const KernelObject& task, uint64_t descriptor);

}  // namespace kerntop
