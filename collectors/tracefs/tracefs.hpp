#pragma once

#include <mutex>

#include "base/handles.hpp"

namespace kerntop {

// The tracing file system. Where none is mounted, a mount that belongs to no namespace: nobody else sees
// it, and it goes with the process. Construction throws Failure.
class Tracefs {
 public:
  Tracefs();

  [[nodiscard]] std::string path() const { return root_.path(); }
  // Removes the instances that dead copies of kerntop left. A live copy keeps files of its own open,
  // which makes the kernel refuse. Returns the names that remain.
  std::vector<std::string> sweep() const;
  // What the names of this process's instances begin with.
  static std::string instance_prefix(int32_t pid);
  // Throws a Failure that says what could not be done, and why.
  [[noreturn]] static void fail_to(const std::string& action, int error);

 private:
  friend class TraceInstance;

  // `mode` is flock's. Empty if the lock is not to be had.
  [[nodiscard]] Fd lock_instances(int mode) const;

  Fd root_;
  std::mutex making_;  // each new instance is large at first, so they take turns
  int instances_made_ = 0;
};

}  // namespace kerntop
