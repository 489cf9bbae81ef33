#include "collectors/probes/stall_collector.hpp"

#include "collectors/probes/disk_probe.hpp"
#include "collectors/probes/fault_probe.hpp"
#include "collectors/probes/limit_probe.hpp"
#include "collectors/probes/lock_probe.hpp"
#include "collectors/probes/reclaim_probe.hpp"

namespace kerntop {

StallCollector::StallCollector(Kernel& kernel) : ThreadTimesCollector(kernel) {
  attach("interrupts count as work",
         [&] { interrupt_hook_.emplace(kernel.part<SchedProbe>().hooks().interrupts()); });
  attach("lock waits of under 100 ms, and the ends of longer ones, count as other waits or work", [&] {
    lock_hook_.emplace(kernel.part<LockProbe>().hook());
    LockProbe::with_contention(kernel);
    sees_locks_ = true;
  });
  attach("reclaim cannot be told from other waits and work", [&] {
    reclaim_hook_.emplace(kernel.part<ReclaimProbe>().hook());
    sees_reclaim_ = true;
  });
  attach("major faults cannot be told from other waits and work", [&] {
    fault_hook_.emplace(kernel.part<FaultProbe>().hook());
    faults_ = &kernel.part<FaultProbe>();
  });
  attach("block requests are not seen, so waits for asynchronous I/O count as idle", [&] {
    disk_hook_.emplace(kernel.part<DiskProbe>().hook());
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

void StallCollector::add(const SchedProbe::Batches& batches, SnapshotBuilder& into) {
  for (const std::string& caveat : caveats_) into.health().degrade(caveat);
  if (batches.empty()) return;
  const int64_t tick_ns = batches.back()->tick_ns;
  const auto waits = waits_ != nullptr ? waits_->at(tick_ns) : nullptr;
  const DiskBatches disks = disks_ != nullptr ? disks_->take(*disk_inbox_, tick_ns) : DiskBatches();
  const auto covered = [&](std::optional<HookLease>& hook) {
    return hook ? hook->take_coverage(into.health()) : 1;
  };
  coverage_ = {batches.back()->coverage, covered(interrupt_hook_), covered(lock_hook_)};
  // Surveys and the kernel's own flags stand in for these.
  for (auto* hook : {&reclaim_hook_, &fault_hook_, &disk_hook_}) covered(*hook);
  StallJudge judge(waits, disks, coverage_);
  add_stalls(batches, disks, judge, into);
  // What the first call adds is thrown away.
  if (std::exchange(begun_, true) && limit_probe_ != nullptr) limit_probe_->report_kills(tick_ns, into);
}

}  // namespace kerntop
