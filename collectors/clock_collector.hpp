#pragma once

#include "collectors/collector.hpp"
#include "collectors/kernel/sched_probe.hpp"

namespace kerntop {

// A collector that reads the threads' clocks.
class ClockCollector : public Collector {
 public:
  explicit ClockCollector(Kernel& kernel);

  [[nodiscard]] int wake_fd() const override { return probe_.wake_fd(); }
  [[nodiscard]] int64_t patience_ns() const override;
  void poll() override { probe_.poll(); }
  int64_t take(int64_t tick_ns, SnapshotBuilder& into) final;

 protected:
  virtual void add(const SchedProbe::Batches& batches, SnapshotBuilder& into) = 0;

  BpfTasks& tasks_;

 private:
  SchedProbe& probe_;
  std::shared_ptr<SchedProbe::Batches> inbox_;
  int64_t reached_ns_ = 0;
  int64_t tasks_lost_ = 0;
};

}  // namespace kerntop
