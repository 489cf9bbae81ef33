#include "collectors/tabs/locks/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr locks_spec(bool with_holds) {
  auto spec = columns::thread_tab(
      "locks", "Locks", "contention on kernel and pthread locks",
      {{"lock", Kind::address, "what is waited for, by its symbol, role, path or address"},
       {"type", Kind::name, "the kind of lock or wait"},
       {"stack", Kind::stack,
        "the kernel stack, or a pthread lock's user stack, named for the caller below the locking and "
        "scheduling internals"},
       {"owner", Kind::thread, "the thread that held the lock when the wait began"}});
  spec->measures = {
      columns::counter("contended", "WAITS", Unit::count, 1, "waits that ended"),
      columns::counter("wait_ns", "WAIT", Unit::nanoseconds, 0, "their total time"),
      columns::smallest("min_wait_ns", "MIN", Unit::nanoseconds, 9, "the shortest single wait"),
      columns::largest("max_wait_ns", "MAX", Unit::nanoseconds, 4, "the longest single wait"),
      columns::percentile(25, 11),
      columns::percentile(50, 7),
      columns::percentile(75, 10),
      columns::percentile(90, 8),
      columns::percentile(99, 6),
  };
  if (with_holds) {
    spec->measures.insert(
        spec->measures.end(),
        {columns::counter("acquired", "TAKEN", Unit::count, 2, "acquisitions, contended or not"),
         columns::counter("hold_ns", "HOLD", Unit::nanoseconds, 3, "time held, for mutexes and rwsems"),
         columns::largest("max_hold_ns", "MAXHOLD", Unit::nanoseconds, 5, "the longest single hold")});
  }
  spec->levels = {"lock", "stack", "process"};
  spec->sort = "wait_ns";
  spec->histogram = "single waits";
  Presentation& shown = spec->presentation;
  shown.histogram_floor = "min_wait_ns";
  shown.histogram_ceiling = "max_wait_ns";
  shown.optional_measures = {"acquired", "hold_ns", "max_hold_ns"};
  shown.folded_levels = {"comm", "stack", "lock"};
  shown.report_levels = {"type", "lock", "stack"};
  shown.heavy_facts = true;
  shown.default_when_folded = true;
  return spec;
}

TabEntry locks_tab(const Capture& capture) { return {locks_spec(capture.lock_holds), make_locks_collector}; }

}  // namespace kerntop
