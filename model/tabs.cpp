#include "model/tabs.hpp"

namespace kerntop {
namespace {

constexpr Unit kCount = Unit::count;
constexpr Unit kBytes = Unit::bytes;
constexpr Unit kTime = Unit::nanoseconds;

struct Kind {
  Rule across_rows;
  Rule across_time;
};
constexpr Kind kCounter{Rule::sum, Rule::sum};
constexpr Kind kGauge{Rule::sum, Rule::latest};
constexpr Kind kPeak{Rule::max, Rule::max};
constexpr Kind kFloor{Rule::min, Rule::min};
constexpr Kind kTasks{Rule::distinct, Rule::max};

Measure column(const char* id, const char* title, Unit unit, Kind kind, int rank, std::string help) {
  return {id, title, std::move(help), unit, kind.across_rows, kind.across_time, rank, 0, 0, {}};
}

Measure percentile(const char* id, const char* title, int percent, int rank) {
  Measure measure = column(id, title, kTime, {Rule::percentile, Rule::percentile}, rank,
                           std::to_string(percent) + "% of single waits were no longer than this");
  measure.percent = percent;
  return measure;
}

Measure part(const char* id, const char* title, char symbol, int rank, const char* help,
             std::vector<std::string> explained_by) {
  Measure measure = column(id, title, kTime, kCounter, rank, help);
  measure.symbol = symbol;
  measure.explained_by = std::move(explained_by);
  return measure;
}

std::shared_ptr<TabSpec> tab(const char* id, const char* title, const char* help,
                             const std::vector<std::string>& own_dimensions) {
  auto spec = std::make_shared<TabSpec>();
  spec->id = id;
  spec->title = title;
  spec->help = help;
  spec->dimensions = {"process", "comm", "cgroup"};
  spec->dimensions.insert(spec->dimensions.end(), own_dimensions.begin(), own_dimensions.end());
  return spec;
}

}  // namespace

SpecPtr why_spec() {
  auto spec = tab("why", "Why", "where each thread's wall time went", {"thread"});
  spec->measures = {
      column("stall_ns", "STALL", kTime, kCounter, 0, "the sum of the seven kinds of stall"),
      part("cpu_wait_ns", "CPU", 'C', 1, "runnable, but waiting for a CPU", {"sched"}),
      part("throttled_ns", "QUOTA", 'Q', 4, "runnable, but throttled by a cgroup's CPU quota", {"sched"}),
      part("lock_wait_ns", "LOCK", 'L', 2, "sleeping or spinning on a kernel lock", {"stuck", "locks"}),
      part("reclaim_ns", "RECLAIM", 'R', 5, "reclaiming or compacting memory", {"faults", "memory"}),
      part("fault_wait_ns", "FAULT", 'F', 3, "in a major page fault", {"faults"}),
      part("io_wait_ns", "IO", 'I', 6, "waiting for other block I/O", {"stuck", "io"}),
      part("other_wait_ns", "OTHER", 'D', 7, "in D state for any other reason", {"stuck"}),
      part("work_ns", "WORK", '=', 8, "running, and none of the above", {}),
      part("idle_ns", "IDLE", '.', 9, "sleeping by choice, or stopped", {}),
  };
  spec->levels = {"process", "thread"};
  spec->sort = "stall_ns";
  return spec;
}

SpecPtr stuck_spec() {
  auto spec = tab("stuck", "Stuck", "who has been blocked for 100 ms or more, and behind whom",
                  {"thread", "owner", "lock", "type", "stack"});
  spec->measures = {
      column("waiters", "WAITERS", kCount, kTasks, 1, "threads that are blocked"),
      column("age_ns", "AGE", kTime, kPeak, 0, "how long the oldest has been blocked, at least"),
  };
  spec->levels = {"owner", "lock", "stack", "thread"};
  spec->sort = "age_ns";
  spec->open_levels = 2;
  return spec;
}

SpecPtr sched_spec() {
  auto spec = tab("sched", "Sched", "time in each scheduler state", {"thread"});
  spec->measures = {
      column("threads", "THR", kCount, kTasks, 4, "number of threads"),
      column("run_ns", "RUN", kTime, kCounter, 0, "time on a CPU"),
      column("runnable_ns", "RUNQ", kTime, kCounter, 1, "time runnable but not running, throttling included"),
      column("sleep_ns", "SLEEP", kTime, kCounter, 5, "time in interruptible or idle sleep"),
      column("uninterruptible_ns", "DSTATE", kTime, kCounter, 2, "time in D state"),
      column("stopped_ns", "STOP", kTime, kCounter, 9, "time stopped, traced or frozen"),
      column("switches", "CSW", kCount, kCounter, 3, "times it left a CPU"),
      column("preemptions", "PREEMPT", kCount, kCounter, 7, "times it left a CPU while still runnable"),
      column("sleeps", "SLEEPS", kCount, kCounter, 8, "times it went into interruptible or idle sleep"),
      column("uninterruptible_sleeps", "DSLEEPS", kCount, kCounter, 10, "times it went into D state"),
      column("max_runnable_ns", "MAXRUNQ", kTime, kPeak, 6, "the longest single wait for a CPU"),
  };
  spec->levels = {"process", "thread"};
  spec->sort = "run_ns";
  spec->histogram = "run-queue latency";
  return spec;
}

SpecPtr faults_spec() {
  auto spec = tab("faults", "Faults", "major page faults, by file", {"thread", "file", "charged_cgroup"});
  spec->measures = {
      column("faults", "FAULTS", kCount, kCounter, 0, "major faults completed"),
      column("wait_ns", "WAIT", kTime, kCounter, 1, "time from first entry to completion, retries included"),
      column("max_wait_ns", "MAX", kTime, kPeak, 2, "the longest single fault"),
  };
  spec->levels = {"file", "process"};
  spec->sort = "faults";
  spec->open_levels = 1;
  return spec;
}

SpecPtr locks_spec(bool with_holds) {
  auto spec =
      tab("locks", "Locks", "contention on kernel locks", {"thread", "lock", "type", "stack", "owner"});
  spec->measures = {
      column("contended", "WAITS", kCount, kCounter, 1, "waits that ended"),
      column("wait_ns", "WAIT", kTime, kCounter, 0, "their total time"),
      column("min_wait_ns", "MIN", kTime, kFloor, 9, "the shortest single wait"),
      column("max_wait_ns", "MAX", kTime, kPeak, 4, "the longest single wait"),
      percentile("p25_ns", "P25", 25, 11),
      percentile("p50_ns", "P50", 50, 7),
      percentile("p75_ns", "P75", 75, 10),
      percentile("p90_ns", "P90", 90, 8),
      percentile("p99_ns", "P99", 99, 6),
  };
  if (with_holds) {
    spec->measures.insert(spec->measures.end(),
                          {column("acquired", "TAKEN", kCount, kCounter, 2, "acquisitions, contended or not"),
                           column("hold_ns", "HOLD", kTime, kCounter, 3, "time held, for mutexes and rwsems"),
                           column("max_hold_ns", "MAXHOLD", kTime, kPeak, 5, "the longest single hold")});
  }
  spec->levels = {"lock", "stack", "process"};
  spec->sort = "wait_ns";
  spec->histogram = "single waits";
  return spec;
}

SpecPtr io_spec(bool with_files) {
  auto spec = tab("io", "I/O", "read and write system calls", {"thread", "syscall", "error"});
  if (with_files) spec->dimensions.emplace_back("file");
  spec->measures = {
      column("reads", "READS", kCount, kCounter, 3, "read calls that returned, failed ones too"),
      column("read_requested_bytes", "RASKED", kBytes, kCounter, 7, "bytes that reads asked for"),
      column("read_bytes", "READ", kBytes, kCounter, 1, "bytes read"),
      column("read_errors", "RERR", kCount, kCounter, 9, "reads that failed"),
      column("writes", "WRITES", kCount, kCounter, 4, "write calls that returned, failed ones too"),
      column("write_requested_bytes", "WASKED", kBytes, kCounter, 8, "bytes that writes offered"),
      column("write_bytes", "WRITTEN", kBytes, kCounter, 2, "bytes written"),
      column("write_errors", "WERR", kCount, kCounter, 10, "writes that failed"),
      column("errors", "ERRS", kCount, kCounter, 5, "calls that failed"),
      column("bytes", "BYTES", kBytes, kCounter, 0, "bytes read and written"),
      column("wait_ns", "TIME", kTime, kCounter, 6, "time in the calls"),
  };
  spec->levels = {"process", "syscall", "error"};
  spec->sort = "bytes";
  spec->streams = true;
  return spec;
}

SpecPtr memory_spec() {
  auto spec = tab("memory", "Memory", "pages taken from the page allocator, beside RSS", {"module"});
  spec->measures = {
      column("rss_bytes", "RSS", kBytes, kGauge, 2, "resident memory now"),
      column("peak_rss_bytes", "PEAKRSS", kBytes, kPeak, 0, "the most resident memory in the process's life"),
      column("held_bytes", "HELD", kBytes, kGauge, 3,
             "pages allocated since collection began and not yet freed"),
      column("peak_held_bytes", "PEAKHELD", kBytes, kPeak, 1, "the most held since collection began"),
      column("anon_bytes", "ANON", kBytes, kGauge, 4, "held as anonymous memory"),
      column("file_bytes", "FILE", kBytes, kGauge, 5, "held as page cache, shared memory included"),
      column("kernel_bytes", "KERNEL", kBytes, kGauge, 6, "held as kernel memory"),
      column("allocated_bytes", "ALLOC", kBytes, kCounter, 7, "pages allocated"),
      column("freed_bytes", "FREED", kBytes, kCounter, 8, "pages of its own that were freed, by anyone"),
  };
  spec->levels = {"process", "module"};
  spec->sort = "peak_rss_bytes";
  spec->streams = true;
  spec->opens_cumulative = true;
  return spec;
}

}  // namespace kerntop
