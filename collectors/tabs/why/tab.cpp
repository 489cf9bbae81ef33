#include "collectors/tabs/why/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

namespace {

Measure part(const char* id, const char* title, char symbol, int rank, const char* help,
             std::vector<std::string> explained_by) {
  Measure measure = columns::counter(id, title, Unit::nanoseconds, rank, help);
  measure.symbol = symbol;
  measure.explained_by = std::move(explained_by);
  return measure;
}

}  // namespace

SpecPtr why_spec() {
  auto spec = columns::thread_tab("why", "Why", "where each thread's wall time went");
  spec->measures = {
      columns::counter("stall_ns", "STALL", Unit::nanoseconds, 0, "the sum of the seven kinds of stall"),
      part("cpu_wait_ns", "CPUWAIT", 'C', 1,
           "waiting for a CPU, or losing it to interrupts or the hypervisor", {"blame", "sched"}),
      part("throttled_ns", "QUOTA", 'Q', 4, "runnable, but throttled by a cgroup's CPU quota",
           {"blame", "sched"}),
      part("lock_wait_ns", "LOCK", 'L', 2, "waiting for a kernel lock, a file lock or a pthread mutex",
           {"blame", "stuck", "locks"}),
      part("reclaim_ns", "RECLAIM", 'R', 5, "reclaiming or compacting memory", {"blame", "faults", "memory"}),
      part("fault_wait_ns", "FAULT", 'F', 3, "in a major page fault", {"blame", "faults"}),
      part("io_wait_ns", "IO", 'I', 6, "waiting for other block I/O", {"blame", "stuck", "disk", "io"}),
      part("other_wait_ns", "OTHER", 'D', 7, "stuck behind a peer, or in D state for any other reason",
           {"blame", "stuck"}),
      part("work_ns", "WORK", '=', 8, "running, and none of the above", {}),
      part("idle_ns", "IDLE", '.', 9, "sleeping by choice, or stopped", {}),
  };
  spec->levels = {"process", "thread"};
  spec->sort = "stall_ns";
  spec->presentation.parts = {"cpu_wait_ns",   "throttled_ns", "lock_wait_ns", "reclaim_ns",
                              "fault_wait_ns", "io_wait_ns",   "other_wait_ns"};
  spec->presentation.idle_measures = {"idle_ns"};
  spec->presentation.lookup = {"BECAUSE OF", "blame", "culprit"};
  spec->presentation.present_wait = {"", "stuck", "type"};
  spec->presentation.looks_for_stalls = true;
  return spec;
}

TabEntry why_tab(const Capture& /*capture*/) { return {why_spec(), make_why_collector}; }

}  // namespace kerntop
