#pragma once

#include "model/label.hpp"

namespace kerntop {

// Whom a process works for.
enum class Employer : uint8_t {
  itself,   // any program, and kernel threads with work of their own, such as nfsd or ext4lazyinit
  writers,  // a journal's thread, a flusher, or a worker of a loop device or a file system
  memory_users,
};

Employer employer_of(const Label& process);

}  // namespace kerntop
