#pragma once

#include "collectors/userspace/runtimes/runtime.hpp"

namespace kerntop::postgres {

// Where a major version keeps the members of a PGPROC.
struct Layout {
  int version;
  uint32_t pid;
  uint32_t local_transaction;
  uint32_t wait_lock;  // then its PROCLOCK, and the mode that it asks for
  uint32_t wait_event;
};

// Null for a version that is not known.
const Layout* layout_of(int version);

// The waits that can be reached from these backends in the server's shared memory: all who wait for the same
// locks, and in turn those who wait for the locks that the holders wait for.
std::vector<ProgramWait> lock_waits(Memory& shared, const Layout& layout,
                                    const std::vector<uint64_t>& backends);

}  // namespace kerntop::postgres
