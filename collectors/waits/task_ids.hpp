#pragma once

#include "collectors/waits/kernel_memory.hpp"

namespace kerntop {

// The upid of a struct pid in the namespace at that depth.
KernelObject id_at_level(const KernelObject& pid, uint64_t level);
// The entry under `index` in an idr, or null.
KernelObject idr_entry(const KernelObject& idr, uint64_t index);
// The thread that a struct pid stands for, or null if it has gone.
KernelObject task_of_pid(const KernelObject& pid);
// The thread that has that id in the pid namespace of `neighbour`, or null.
KernelObject thread_by_id(const KernelObject& neighbour, uint64_t tid);

}  // namespace kerntop
