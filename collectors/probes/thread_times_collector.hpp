#pragma once

#include "collectors/clocks/sched_probe.hpp"
#include "model/collector.hpp"

namespace kerntop {

class UserSpace;

class Kernel;

// A collector that reads the threads' clocks.
class ThreadTimesCollector : public Collector {
 public:
  explicit ThreadTimesCollector(Kernel& kernel);

  [[nodiscard]] int wake_fd() const override { return probe_.wake_fd(); }
  [[nodiscard]] int64_t patience_ns() const override;
  void poll() override { probe_.poll(); }
  int64_t take(int64_t tick_ns, SnapshotBuilder& into) final;

 protected:
  virtual void add(const SchedProbe::Batches& batches, SnapshotBuilder& into) = 0;

  template <typename Visit>
  static void each_thread(const SchedProbe::Batches& batches, Visit visit) {
    for (const auto& batch : batches) batch->each_thread(visit);
  }

  BpfTasks& tasks_;
  const std::atomic<int64_t>& interval_ns_;

 private:
  SchedProbe& probe_;
  UserSpace& user_space_;
  std::shared_ptr<SchedProbe::Batches> inbox_;
  HookLease switches_;
  int64_t reached_ns_ = 0;
  int64_t tasks_lost_ = 0;
};

}  // namespace kerntop
