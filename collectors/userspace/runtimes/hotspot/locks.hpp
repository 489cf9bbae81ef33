#pragma once

#include "collectors/userspace/runtimes/hotspot/heap.hpp"
#include "collectors/userspace/runtimes/hotspot/threads.hpp"

namespace kerntop::hotspot {

// Tells what threads wait for: a monitor, or a lock of java.util.concurrent. Those that are parked on
// anything else wait for work.
class LockFinder {
 public:
  LockFinder(Memory& memory, const Layout& layout, Heap& heap, const std::vector<JavaThread>& threads)
      : memory_(memory), layout_(layout), heap_(heap), threads_(threads) {}

  std::vector<ProgramWait> waits_of(const std::vector<JavaThread>& some);

 private:
  std::optional<ProgramWait> monitor_wait(const JavaThread& thread);
  std::optional<ProgramWait> parked_wait(const JavaThread& thread);
  // 0 if it has none that can be found.
  int32_t owner_of(uint64_t monitor);
  bool has_on_its_lock_stack(const JavaThread& thread, uint64_t object);

  Memory& memory_;
  const Layout& layout_;
  Heap& heap_;
  const std::vector<JavaThread>& threads_;
  std::map<uint64_t, int32_t> owners_;
};

}  // namespace kerntop::hotspot
