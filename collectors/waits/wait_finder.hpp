#pragma once

#include "collectors/waits/chains.hpp"

namespace kerntop {

// Knows of waits that no look at the kernel can show, as those for the locks inside a program.
class HiddenWaits {
 public:
  HiddenWaits() = default;
  HiddenWaits(const HiddenWaits&) = delete;
  HiddenWaits& operator=(const HiddenWaits&) = delete;
  virtual ~HiddenWaits() = default;

  // Takes back the waits of the last tick, before the tracker advances.
  virtual void withdraw(ThreadTracker& tracker) = 0;
  // Gives the tracker's threads their waits, and adds their keys to `waiting`.
  virtual void add(const ChainTools& tools, const SchedProbe::Batches& batches, int64_t tick_ns,
                   std::vector<uint64_t>& waiting) = 0;
  // Adds what else it knows, once the chains have been found.
  virtual void describe(const ChainTools& tools, Waits& into) = 0;
};

// Finds the waits of one tick after another. It knows the machine only through what it is given.
class WaitFinder {
 public:
  WaitFinder(WaitSource& source, TaskTable& table, KernelNames& names);

  // `batches` say which threads have stirred since the last tick.
  Waits find(const SchedProbe::Batches& batches, int64_t tick_ns, HiddenWaits* hidden = nullptr);

 private:
  KernelMemory memory_;
  Lookups lookups_;
  ThreadTracker tracker_;
  FlowWatch flows_;
  CpuWatch cpus_;
  AnswerWatch answers_;
  std::unique_ptr<PolledWaits> polled_;
  ChainFinder::Tools tools_;
};

}  // namespace kerntop
