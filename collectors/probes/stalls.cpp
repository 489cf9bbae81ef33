#include "collectors/probes/stalls.hpp"

#include <numeric>

#include "collectors/loading/hooks.hpp"
#include "model/filter.hpp"

namespace kerntop {
namespace {

// A wait that has lasted this long would be listed, if it were one of those that are.
constexpr Value kSurelyListedNs = 500 * kMillisecond;

// Whether the chain names the culprit, or the hooks took the wait for something else.
bool tells_more(const ListedWait& wait, uint32_t kind) {
  if (kind < TIME_STOPPED || kind == TIME_SLEEP_RECLAIM || kind == TIME_BLOCKED_RECLAIM) return false;
  if (wait.kind->cause == Cause::lock || wait.kind->cause == Cause::peer) return true;
  if (wait.kind->cause == Cause::other && wait.root) return true;
  return kind == TIME_SLEEP || kind == TIME_STOPPED || kind == TIME_SLEEP_ASYNC;
}

}  // namespace

bool is_within(const LabelPtr& cgroup, const Label& ancestor) {
  return cgroup && Filter{.cgroup = ancestor.name}.admits_cgroup(cgroup->name);
}

StallJudge::StallJudge(std::shared_ptr<const Waits> waits, const DiskBatches& disks, Coverage coverage)
    : waits_(std::move(waits)), coverage_(coverage) {
  for (const auto& batch : disks) {
    for (const DiskUse& use : batch->uses) busy_ns_[use.task.process->key] += use.busy_ns;
    for (const DiskThrottle& throttle : batch->throttles) throttled_cgroups_.push_back(throttle.cgroup);
  }
}

// How long the task's process had requests in flight. Those that io.max holds back show only once it lets go.
Value StallJudge::in_flight_ns(const Task& task) {
  const Value* busy_ns = busy_ns_.find(task.process->key);
  if (busy_ns == nullptr) return 0;
  const bool throttled = std::any_of(throttled_cgroups_.begin(), throttled_cgroups_.end(),
                                     [&](const LabelPtr& cgroup) { return is_within(task.cgroup, *cgroup); });
  return throttled ? INT64_MAX : *busy_ns;
}

void StallJudge::apply_waits(const ThreadTimes& times, std::array<Value, TIME_KINDS>& time_ns, Stall& stall) {
  uint32_t kind = times.latest_kind;
  const uint64_t key = times.task.thread->key;
  const auto listed = waits_->listed.find(key);
  if (listed == waits_->listed.end()) {
    // What the hooks took for a pthread mutex may be something that only looks like one.
    const bool mistaken = kind == TIME_SLEEP_USER_LOCK && times.unbroken_ns > kSurelyListedNs;
    if (kind > TIME_SLEEP && (mistaken || waits_->idle.contains(key)))
      time_ns[TIME_SLEEP] += std::exchange(time_ns.at(kind), 0);
    return;
  }
  const ListedWait& wait = listed->second;
  stall.listed = &wait;
  if (kind < TIME_STOPPED && wait.is_retried) kind = TIME_SLEEP;
  const Value length_ns = std::min(std::max(wait.age_ns, times.unbroken_ns), time_ns.at(kind));
  if (tells_more(wait, kind)) {
    time_ns.at(kind) -= stall.listed_ns = length_ns;
    stall.listed_part =
        kind == TIME_BLOCKED_FAULT || kind == TIME_SLEEP_FAULT ? StallPart::fault : wait.part();
  } else if (kind == TIME_BLOCKED_OTHER && wait.kind->cause == Cause::disk) {
    time_ns.at(kind) -= length_ns;
    time_ns[wait.part() == StallPart::fault ? TIME_BLOCKED_FAULT : TIME_BLOCKED_IO] += length_ns;
  }
}

// What a hook saw in its turn stands for the whole interval, as far as the thread's work has room for it.
std::array<Value, CPU_STALLS> StallJudge::stalls_on_cpu(const ThreadTimes& times) const {
  std::array<Value, CPU_STALLS> stalls = times.cpu_stall_ns;
  Value work_ns = times.time_ns[TIME_RUN] - std::accumulate(stalls.begin(), stalls.end(), Value{0});
  if (work_ns <= 0) return stalls;
  for (const auto& [stall, coverage] :
       {std::pair(CPU_LOCK, coverage_.locks), std::pair(CPU_INTERRUPTS, coverage_.interrupts),
        std::pair(CPU_STOLEN, coverage_.switches)}) {
    const Value unseen_ns = std::min(for_whole_interval(stalls[stall], coverage) - stalls[stall], work_ns);
    stalls[stall] += unseen_ns;
    work_ns -= unseen_ns;
  }
  return stalls;
}

Stall StallJudge::judge(const ThreadTimes& times) {
  Stall stall;
  std::array<Value, TIME_KINDS> time_ns = times.time_ns;
  if (waits_) apply_waits(times, time_ns, stall);
  // Between the lock hook's turns, a sleep on a lock looks like any D state.
  const Value unseen_lock_ns =
      std::min(for_whole_interval(time_ns[TIME_BLOCKED_LOCK], coverage_.locks) - time_ns[TIME_BLOCKED_LOCK],
               time_ns[TIME_BLOCKED_OTHER]);
  time_ns[TIME_BLOCKED_LOCK] += unseen_lock_ns;
  time_ns[TIME_BLOCKED_OTHER] -= unseen_lock_ns;
  const std::array<Value, CPU_STALLS> on_cpu = stalls_on_cpu(times);
  stall.queued_ns = time_ns[TIME_RUNNABLE];
  // Serving interrupts is what this thread is for.
  if (on_cpu[CPU_INTERRUPTS] > 0 && !(times.kernel_thread && times.task.comm->name.starts_with("ksoftirqd/")))
    stall.interrupted_ns = on_cpu[CPU_INTERRUPTS];
  stall.stolen_ns = on_cpu[CPU_STOLEN];
  stall.throttled_ns = time_ns[TIME_THROTTLED];
  stall.spinning_ns = on_cpu[CPU_LOCK];
  stall.kernel_lock_ns = time_ns[TIME_SLEEP_LOCK] + time_ns[TIME_BLOCKED_LOCK];
  stall.user_lock_ns = time_ns[TIME_SLEEP_USER_LOCK];
  stall.reclaim_ns = time_ns[TIME_SLEEP_RECLAIM] + time_ns[TIME_BLOCKED_RECLAIM] + on_cpu[CPU_RECLAIM];
  stall.fault_ns = time_ns[TIME_SLEEP_FAULT] + time_ns[TIME_BLOCKED_FAULT] + on_cpu[CPU_FAULT];
  stall.io_ns = time_ns[TIME_SLEEP_IO] + time_ns[TIME_BLOCKED_IO];
  if (time_ns[TIME_SLEEP_ASYNC] > 0)
    stall.async_io_ns = std::min(time_ns[TIME_SLEEP_ASYNC], in_flight_ns(times.task));
  stall.other_ns = time_ns[TIME_BLOCKED_OTHER];
  stall.work_ns = time_ns[TIME_RUN] - on_cpu[CPU_LOCK] - on_cpu[CPU_RECLAIM] - on_cpu[CPU_FAULT] -
                  stall.interrupted_ns - stall.stolen_ns;
  stall.idle_ns = time_ns[TIME_SLEEP] + time_ns[TIME_STOPPED] + time_ns[TIME_SLEEP_ASYNC] - stall.async_io_ns;
  return stall;
}

}  // namespace kerntop
