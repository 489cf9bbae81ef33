#pragma once

#include "collectors/waits/sleeper.hpp"
#include "collectors/waits/task_ids.hpp"

namespace kerntop {

// What mechanisms read of tasks other than the one that waits.

std::vector<KernelObject> threads_of(const KernelObject& task);
bool are_of_one_process(const KernelObject& task, const KernelObject& other);
// Such as "api 805", with the id that kerntop shows.
std::string process_words(const KernelObject& task, const Sleeper& sleeper);

// The same for as long as a task stays in one sleep, and 0 while it is awake.
uint64_t sleep_mark(const KernelObject& task);

// Reads which system call a task is in, from the registers that it saved on entering the kernel.
class CallReader {
 public:
  struct Call {
    int32_t number = -1;  // negative outside one
    uint64_t first_argument = 0;
  };

  // They lie at the same place in every task's stack.
  explicit CallReader(const Sleeper& any)
      : offset_(any.record.stack_end - any.task().number("task_struct.stack")) {}

  Call operator()(const KernelObject& task) const;

 private:
  uint64_t offset_;
};

}  // namespace kerntop
