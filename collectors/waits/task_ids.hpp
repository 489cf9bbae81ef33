#pragma once

#include "collectors/waits/kernel_memory.hpp"

namespace kerntop {

// The thread that has that id in the pid namespace of `neighbour`, or null.
KernelObject thread_by_id(const KernelObject& neighbour, uint64_t tid);

}  // namespace kerntop
