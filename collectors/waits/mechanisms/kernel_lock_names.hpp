#pragma once

#include "collectors/waits/kernel_tasks.hpp"

namespace kerntop {

// What a kernel lock belongs to, such as "api 805" for an mmap_lock or a path for an i_rwsem; or empty.
std::string subject_of_lock(const lock_identity& lock, const Sleeper& sleeper);
// The mount point, if the lock is a file system's s_umount; or empty.
std::string file_system_of_lock(const lock_identity& lock, const Sleeper& sleeper);
// Such as "reading /proc/805/smaps" or "in munmap"; empty outside a system call.
std::string activity_in_kernel(const KernelObject& task, const CallReader& call_of);

}  // namespace kerntop
