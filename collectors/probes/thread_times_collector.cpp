#include "collectors/probes/thread_times_collector.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/kernel/notes.hpp"
#include "collectors/tasks/attribution.hpp"
#include "collectors/userspace/user_space.hpp"

namespace kerntop {

ThreadTimesCollector::ThreadTimesCollector(Kernel& kernel)
    : tasks_(kernel.bpf_tasks()),
      interval_ns_(kernel.interval_ns()),
      probe_(kernel.part<SchedProbe>()),
      user_space_(kernel.part<UserSpace>()),
      inbox_(probe_.subscribe()),
      switches_(probe_.hooks().switches()) {}

int64_t ThreadTimesCollector::patience_ns() const { return poll_period_ns(interval_ns_); }

int64_t ThreadTimesCollector::take(int64_t tick_ns, SnapshotBuilder& into) {
  const SchedProbe::Batches batches = probe_.take(*inbox_, tick_ns);
  for (const auto& batch : batches) {
    report_lost(into.health(), batch->lost,
                "scheduler events were lost, so some threads' times are incomplete");
    // Each of these puts one stretch of one thread under the wrong heading: counted, but no cause for doubt.
    into.health().lost += batch->missed;
    if (batch->coverage < 1) probe_.hooks().switches()->mark_sampled(into.health());
    reached_ns_ = batch->tick_ns;
  }
  const int64_t tasks_lost = tasks_.lost();
  report_lost(into.health(), tasks_lost - std::exchange(tasks_lost_, tasks_lost),
              "forks and exits were lost, so some tasks are [unknown]");
  if (tasks_.in_pid_namespace()) into.health().note = "only tasks in kerntop's pid namespace are shown";
  add(batches, into);
  if (into.peek().spec->presentation.looks_for_stalls) {
    const Health memory = user_space_.memory_health(reached_ns_);
    if (!memory.reason.empty()) into.health().degrade(memory.reason);
    add_note(into.health(), memory.note);
  }
  return reached_ns_ != 0 ? reached_ns_ : tick_ns;
}

}  // namespace kerntop
