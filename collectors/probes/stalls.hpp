#pragma once

#include "collectors/clocks/thread_times.hpp"
#include "collectors/probes/disk_batch.hpp"
#include "collectors/waits/wait_probe.hpp"

namespace kerntop {

// Where a thread's time went, as `why` shows it and `blame` deals it out. The members add up to its wall
// time.
struct Stall {
  Value queued_ns = 0;
  Value interrupted_ns = 0;
  Value stolen_ns = 0;
  Value throttled_ns = 0;
  Value spinning_ns = 0;
  Value kernel_lock_ns = 0;
  Value user_lock_ns = 0;
  Value reclaim_ns = 0;
  Value fault_ns = 0;
  Value io_ns = 0;
  Value async_io_ns = 0;
  Value other_ns = 0;
  // The wait that `stuck` lists, where that tells more than the scheduler's hooks saw.
  Value listed_ns = 0;
  Value work_ns = 0;
  Value idle_ns = 0;

  const ListedWait* listed = nullptr;  // set whenever the thread is listed
  StallPart listed_part = StallPart::other;

  [[nodiscard]] Value listed_as(StallPart part) const { return part == listed_part ? listed_ns : 0; }
  [[nodiscard]] Value total_ns() const {
    return queued_ns + interrupted_ns + stolen_ns + throttled_ns + spinning_ns + kernel_lock_ns +
           user_lock_ns + reclaim_ns + fault_ns + io_ns + async_io_ns + other_ns + listed_ns;
  }
};

// For how much of an interval the hooks were on that alone see stalls on a CPU.
struct Coverage {
  double switches = 1;  // for time that the hypervisor took
  double interrupts = 1;
  double locks = 1;
};

// Whether the cgroup is `ancestor`, or lies below it.
bool is_within(const LabelPtr& cgroup, const Label& ancestor);

// Tells stalls from idle waits in one interval, with what the scheduler's hooks cannot see.
class StallJudge {
 public:
  // `waits` is null where they are not known.
  StallJudge(std::shared_ptr<const Waits> waits, const DiskBatches& disks, Coverage coverage = {});

  Stall judge(const ThreadTimes& times);

 private:
  void apply_waits(const ThreadTimes& times, std::array<Value, TIME_KINDS>& time_ns, Stall& stall);
  Value in_flight_ns(const Task& task);
  [[nodiscard]] std::array<Value, CPU_STALLS> stalls_on_cpu(const ThreadTimes& times) const;

  std::shared_ptr<const Waits> waits_;
  Coverage coverage_;
  FlatMap<Value> busy_ns_;  // by process
  std::vector<LabelPtr> throttled_cgroups_;
};

}  // namespace kerntop
