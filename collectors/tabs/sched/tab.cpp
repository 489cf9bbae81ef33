#include "collectors/tabs/sched/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr sched_spec() {
  auto spec = columns::thread_tab("sched", "Sched", "time in each scheduler state");
  spec->measures = {
      columns::thread_count("threads", "THR", 4, "number of threads"),
      columns::counter("run_ns", "RUN", Unit::nanoseconds, 0, "time on a CPU"),
      columns::counter("runnable_ns", "RUNQ", Unit::nanoseconds, 1,
                       "time runnable but not running, throttling included"),
      columns::counter("sleep_ns", "SLEEP", Unit::nanoseconds, 5, "time in interruptible or idle sleep"),
      columns::counter("uninterruptible_ns", "DSTATE", Unit::nanoseconds, 2, "time in D state"),
      columns::counter("stopped_ns", "STOP", Unit::nanoseconds, 9, "time stopped, traced or frozen"),
      columns::counter("switches", "CSW", Unit::count, 3, "times it left a CPU"),
      columns::counter("preemptions", "PREEMPT", Unit::count, 7, "times it left a CPU while still runnable"),
      columns::counter("sleeps", "SLEEPS", Unit::count, 8, "times it went into interruptible or idle sleep"),
      columns::counter("uninterruptible_sleeps", "DSLEEPS", Unit::count, 10, "times it went into D state"),
      columns::largest("max_runnable_ns", "MAXRUNQ", Unit::nanoseconds, 6,
                       "the longest single wait for a CPU"),
      columns::counter("system_ns", "SYS", Unit::nanoseconds, 5, "the part of RUN that was in the kernel"),
  };
  spec->levels = {"process", "thread"};
  spec->sort = "run_ns";
  spec->presentation.wait_measure = "runnable_ns";
  spec->histogram = "run-queue latency";
  spec->presentation.parts = {"run_ns", "runnable_ns", "sleep_ns", "uninterruptible_ns", "stopped_ns"};
  spec->presentation.idle_measures = {"threads", "sleep_ns"};
  spec->presentation.late_measures = {"system_ns"};
  spec->presentation.sort_keys = {{'P', "run_ns", false}, {'T', "run_ns", true}};
  return spec;
}

TabEntry sched_tab(const Capture& /*capture*/) { return {sched_spec(), make_sched_collector}; }

}  // namespace kerntop
