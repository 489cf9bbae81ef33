#include "collectors/waits/wait_finder.hpp"

namespace kerntop {

WaitFinder::WaitFinder(WaitSource& source, TaskTable& table, KernelNames& names)
    : memory_(source), lookups_(memory_), tracker_(table, names, memory_), tools_{table,    names,
                                                                                  memory_,  lookups_,
                                                                                  tracker_, flows_} {}

Waits WaitFinder::find(const SchedProbe::Batches& batches, int64_t tick_ns) {
  Waits found;
  found.tick_ns = tick_ns;
  memory_.begin_tick();
  lookups_.begin_tick(tick_ns);
  flows_.forget_old(tick_ns);
  ChainFinder(tools_, tick_ns).find(tracker_.advance(batches, tick_ns), found);
  if (lookups_.is_behind())
    found.caveat =
        "some owners are not known yet, because searching this many open files is rationed to 1% of a CPU";
  return found;
}

}  // namespace kerntop
