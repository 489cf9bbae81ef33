#include "collectors/waits/wait_finder.hpp"

namespace kerntop {

WaitFinder::WaitFinder(WaitSource& source, TaskTable& table, KernelNames& names)
    : memory_(source),
      lookups_(memory_),
      tracker_(table, names, memory_),
      polled_(PolledWaits::of_sockets(memory_, table)),
      tools_{table, names, memory_, lookups_, tracker_, flows_, cpus_, answers_, *polled_} {}

Waits WaitFinder::find(const SchedProbe::Batches& batches, int64_t tick_ns, HiddenWaits* hidden) {
  Waits found;
  found.tick_ns = tick_ns;
  found.caveat = memory_.source().caveat();
  memory_.begin_tick();
  lookups_.begin_tick(tick_ns);
  flows_.forget_old(tick_ns);
  cpus_.forget_old(tick_ns);
  answers_.begin_tick(tick_ns);
  polled_->begin_tick(tick_ns);
  if (hidden != nullptr) hidden->withdraw(tracker_);
  std::vector<uint64_t> waiting = tracker_.advance(batches, tick_ns);
  if (hidden != nullptr) hidden->add(tools_, batches, tick_ns, waiting);
  ChainFinder(tools_, tick_ns).find(waiting, found);
  if (hidden != nullptr) hidden->describe(tools_, found);
  if (lookups_.is_behind())
    found.caveat =
        "some owners are not known yet, because searching this many open files is rationed to 1% of a CPU";
  return found;
}

}  // namespace kerntop
