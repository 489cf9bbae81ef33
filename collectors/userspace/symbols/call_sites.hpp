#pragma once

#include "collectors/userspace/process/memory.hpp"

namespace kerntop {

// An x86-64 call instruction.
struct CallSite {
  uint64_t target = 0;  // beyond any stub for dynamic linking; 0 if it is computed
};

// The call that would return to that address, if the bytes before it are one.
std::optional<CallSite> call_before(Memory& memory, uint64_t return_address);

}  // namespace kerntop
