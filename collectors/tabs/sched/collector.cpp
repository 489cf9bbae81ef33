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
    each_thread(batches, [&](const ThreadTimes& times) {
      const auto& switches = times.switches;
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
                    {"sleeps", switches[SWITCH_SLEEP]},
                    {"uninterruptible_sleeps", switches[SWITCH_BLOCKED]},
                    {"max_runnable_ns", times.max_runnable_ns},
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
