#include "collectors/probes/stall_collector.hpp"

#include "collectors/probes/disk_probe.hpp"
#include "collectors/probes/fault_probe.hpp"
#include "collectors/probes/limit_probe.hpp"
#include "collectors/probes/lock_probe.hpp"
#include "collectors/probes/reclaim_probe.hpp"

namespace kerntop {

StallCollector::StallCollector(Kernel& kernel) : ThreadTimesCollector(kernel) {
  attach("interrupts count as work", [&] { kernel.part<SchedProbe>().follow_cpus(); });
  attach("waits for kernel locks of under 100 ms count as other waits or work", [&] {
    kernel.part<LockProbe>();
    LockProbe::with_contention(kernel);
    sees_locks_ = true;
  });
  attach("reclaim cannot be told from other waits and work", [&] {
    kernel.part<ReclaimProbe>();
    sees_reclaim_ = true;
  });
  attach("major faults cannot be told from other waits and work",
         [&] { faults_ = &kernel.part<FaultProbe>(); });
  attach("block requests are not seen, so waits for asynchronous I/O count as idle", [&] {
    disks_ = &kernel.part<DiskProbe>();
    disk_inbox_ = disks_->subscribe();
  });
  attach("waits for pipes, sockets and older locks count as idle", [&] {
    waits_ = &kernel.part<WaitProbe>();
    sees_locks_ = true;
  });
  attach("limits and OOM kills are not seen", [&] { limit_probe_ = &kernel.part<LimitProbe>(); });
}

void StallCollector::attach(const char* consequence, const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    caveats_.push_back(fmt::format("{}: {}", consequence, failure.what()));
  }
}

void StallCollector::poll() {
  ThreadTimesCollector::poll();
  if (faults_ != nullptr) faults_->keep_up();
  if (disks_ != nullptr) disks_->poll();
}

int64_t StallCollector::take_hook_ns() { return disks_ != nullptr ? disks_->take_hook_ns() : 0; }

void StallCollector::add(const SchedProbe::Batches& batches, SnapshotBuilder& into) {
  for (const std::string& caveat : caveats_) into.health().degrade(caveat);
  if (batches.empty()) return;
  const int64_t tick_ns = batches.back()->tick_ns;
  const auto waits = waits_ != nullptr ? waits_->at(tick_ns) : nullptr;
  const DiskBatches disks = disks_ != nullptr ? disks_->take(*disk_inbox_, tick_ns) : DiskBatches();
  StallJudge judge(waits, disks);
  add_stalls(batches, disks, judge, into);
  // What the first call adds is thrown away.
  if (std::exchange(begun_, true) && limit_probe_ != nullptr) limit_probe_->report_kills(tick_ns, into);
}

}  // namespace kerntop
