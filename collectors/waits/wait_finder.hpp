#pragma once

#include "collectors/waits/chains.hpp"

namespace kerntop {

// Finds the waits of one tick after another. It knows the machine only through what it is given.
class WaitFinder {
 public:
  WaitFinder(WaitSource& source, TaskTable& table, KernelNames& names);

  // `batches` say which threads have stirred since the last tick.
  Waits find(const SchedProbe::Batches& batches, int64_t tick_ns);

 private:
  KernelMemory memory_;
  Lookups lookups_;
  ThreadTracker tracker_;
  FlowWatch flows_;
  ChainFinder::Tools tools_;
};

}  // namespace kerntop
