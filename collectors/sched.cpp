#include <numeric>

#include "collectors/clock_collector.hpp"

namespace kerntop {
namespace {

Value sum_of_reasons(const ThreadTimes& times, size_t kind) {
  return std::accumulate(&times.time_ns[kind], &times.time_ns[kind] + WAIT_REASONS, Value{0});
}

class SchedCollector : public ClockCollector {
 public:
  using ClockCollector::ClockCollector;

 private:
  void add(const SchedProbe::Batches& batches, SnapshotBuilder& into) override {
    each_thread(batches, [&](const ThreadTimes& times) {
      const auto& switches = times.switches;
      const size_t fact = into.add(
          times.task, {},
          {times.threads, times.time_ns[TIME_RUN],
           times.time_ns[TIME_RUNNABLE] + times.time_ns[TIME_THROTTLED], sum_of_reasons(times, TIME_SLEEP),
           sum_of_reasons(times, TIME_BLOCKED), times.time_ns[TIME_STOPPED],
           std::accumulate(switches.begin(), switches.end(), Value{0}), switches[SWITCH_PREEMPTED],
           switches[SWITCH_SLEEP], switches[SWITCH_BLOCKED], times.max_runnable_ns});
      into.histogram(fact).merge(times.latency);
    });
  }
};

}  // namespace

std::unique_ptr<Collector> make_sched_collector(Kernel& kernel) {
  return std::make_unique<SchedCollector>(kernel);
}

}  // namespace kerntop
