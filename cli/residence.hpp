#pragma once

#include <string>

#include "base/handles.hpp"

// How the process keeps working on a machine that has run out of CPUs or memory. What the kernel refuses of
// this is done without.
namespace kerntop {

// Raises the priority, unless it is to be kept, and the limit on descriptors, and locks the program into
// memory. Call after forking a COMMAND, which must not inherit these, and before any thread starts.
void settle_in(bool keep_priority);
// Gives the heap's holes back to the kernel.
void trim_heap();

// While this lives, the OOM killer takes kerntop before any other process.
class FirstToBeKilled {
 public:
  FirstToBeKilled();
  FirstToBeKilled(const FirstToBeKilled&) = delete;
  FirstToBeKilled& operator=(const FirstToBeKilled&) = delete;
  ~FirstToBeKilled();

 private:
  Fd setting_;
  std::string before_;
};

}  // namespace kerntop
