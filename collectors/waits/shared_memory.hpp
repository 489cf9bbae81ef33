#pragma once

#include "collectors/waits/kernel_memory.hpp"

namespace kerntop {

// The address_space behind an address of a task, if other processes can see what is written there; or null.
// Nothing if its mapping could not be read.
std::optional<KernelObject> shared_memory_at(const KernelObject& task, uint64_t address);
// The mm_struct of each process that maps it, up to some thousands.
std::vector<KernelObject> mappers_of(const KernelObject& address_space);

}  // namespace kerntop
