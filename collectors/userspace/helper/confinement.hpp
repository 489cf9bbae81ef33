#pragma once

#include <sys/types.h>

// The limits that a helper's children put on themselves. Those that return nothing throw Failure.
namespace kerntop {

constexpr int kJobSeconds = 10;
constexpr int kJobCpuSeconds = 5;
constexpr size_t kParserBytes = size_t{256} << 20U;
// Stands for the user, and the group, that own nothing.
constexpr uid_t kNobody = 65534;

void die_with_parent(pid_t parent);
// Has the kernel kill the process when its time is up, which also ends a wait for another's mmap_lock.
void limit_time();
[[nodiscard]] bool drop_capabilities();
// Leaves the process no user, no capability, bounded memory, and no system calls but those that work on its
// own memory and on the descriptors that it has or is sent.
void confine_parser(pid_t parent);

// While it lives, this thread opens files as that user, in that group alone, and without capabilities.
class ActingAs {
 public:
  ActingAs(uid_t user, gid_t group);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs();

  [[nodiscard]] bool succeeded() const { return succeeded_; }

 private:
  bool succeeded_ = false;
};

}  // namespace kerntop
