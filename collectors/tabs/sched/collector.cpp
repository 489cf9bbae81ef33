#include <numeric>

#include "collectors/probes/thread_times_collector.hpp"
#include "collectors/tabs/sched/tab.hpp"

namespace kerntop {
namespace {

Value sum_of_kinds(const ThreadTimes& times, time_kind first, time_kind end) {
  return std::accumulate(times.time_ns.begin() + first, times.time_ns.begin() + end, Value{0});
}

class SchedCollector : public ThreadTimesCollector {
 public:
  using ThreadTimesCollector::ThreadTimesCollector;

 private:
  void add(const SchedProbe::Batches& batches, SnapshotBuilder& into) override {
    const bool exact = !into.health().sampled;
    each_thread(batches, [&](const ThreadTimes& times) {
      const auto& switches = times.switches;
      // The kernel counts a thread's sleeps, but not their kinds, and not its single waits for a CPU.
      const bool knows_sleeps = exact || switches[SWITCH_OTHER] == 0;
      const bool knows_longest = exact || times.time_ns[TIME_RUNNABLE] + times.time_ns[TIME_THROTTLED] == 0;
      const size_t fact =
          into.add(times.task, {},
                   {{"threads", times.threads},
                    {"run_ns", times.time_ns[TIME_RUN]},
                    {"runnable_ns", times.time_ns[TIME_RUNNABLE] + times.time_ns[TIME_THROTTLED]},
                    {"sleep_ns", sum_of_kinds(times, TIME_SLEEP, TIME_BLOCKED_OTHER)},
                    {"uninterruptible_ns", sum_of_kinds(times, TIME_BLOCKED_OTHER, TIME_KINDS)},
                    {"stopped_ns", times.time_ns[TIME_STOPPED]},
                    {"switches", std::accumulate(switches.begin(), switches.end(), Value{0})},
                    {"preemptions", switches[SWITCH_PREEMPTED]},
                    {"sleeps", knows_sleeps ? switches[SWITCH_SLEEP] : kUnknown},
                    {"uninterruptible_sleeps", knows_sleeps ? switches[SWITCH_BLOCKED] : kUnknown},
                    {"max_runnable_ns", knows_longest ? times.max_runnable_ns : kUnknown},
                    {"system_ns", times.system_ns}});
      into.histogram(fact).merge(times.latency);
    });
  }
};

}  // namespace

std::unique_ptr<Collector> make_sched_collector(Kernel& kernel) {
  return std::make_unique<SchedCollector>(kernel);
}

}  // namespace kerntop
