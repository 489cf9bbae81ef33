#pragma once

#include "collectors/kernel/kernel.hpp"
#include "collectors/probes/stalls.hpp"
#include "collectors/probes/thread_times_collector.hpp"

namespace kerntop {

class DiskProbe;
class FaultProbe;
class LimitProbe;

// A collector that needs to know why threads wait. It goes on without the probes that fail, and says so.
class StallCollector : public ThreadTimesCollector {
 public:
  explicit StallCollector(Kernel& kernel);

  void poll() override;

 protected:
  virtual void add_stalls(const SchedProbe::Batches& batches, const DiskBatches& disks, StallJudge& judge,
                          SnapshotBuilder& into) = 0;

  bool sees_locks_ = false;
  bool sees_reclaim_ = false;
  Coverage coverage_;  // of the interval that is being added
  LimitProbe* limit_probe_ = nullptr;
  FaultProbe* faults_ = nullptr;
  DiskProbe* disks_ = nullptr;
  WaitProbe* waits_ = nullptr;

 private:
  void attach(const char* consequence, const std::function<void()>& action);
  void add(const SchedProbe::Batches& batches, SnapshotBuilder& into) final;

  std::optional<HookLease> interrupt_hook_;
  std::optional<HookLease> lock_hook_;
  std::optional<HookLease> reclaim_hook_;
  std::optional<HookLease> fault_hook_;
  std::optional<HookLease> disk_hook_;
  std::shared_ptr<DiskBatches> disk_inbox_ = std::make_shared<DiskBatches>();
  std::vector<std::string> caveats_;
  bool begun_ = false;
};

}  // namespace kerntop
