#include "collectors/probes/stall_collector.hpp"
#include "collectors/tabs/blame/blamer.hpp"
#include "collectors/tabs/blame/tab.hpp"
#include "collectors/tasks/attribution.hpp"

namespace kerntop {
namespace {

class BlameCollector : public StallCollector {
 public:
  explicit BlameCollector(Kernel& kernel) : StallCollector(kernel), evidence_(kernel, disks_) {
    if (limit_probe_ != nullptr) limits_ = std::make_unique<Limits>(kernel, *limit_probe_);
  }

  [[nodiscard]] int wake_fd() const override { return evidence_.wake_fd(); }
  [[nodiscard]] int64_t patience_ns() const override { return 100 * kMillisecond; }
  void poll() override {
    evidence_.poll();
    StallCollector::poll();
  }

 private:
  struct Victim {
    Task task;
    Value threads;
    Stall stall;
  };

  // The headline ranks kernel threads lower, in recordings too.
  static Task marked(const ThreadTimes& times) {
    Task task = times.task;
    if (!times.kernel_thread) return task;
    auto process = std::make_shared<Label>(*task.process);
    process->fields.push_back({"kernel_thread", true});
    task.process = std::move(process);
    return task;
  }

  void add_limits(FlatMap<LabelPtr>& cgroups, const DiskShares& shares, SnapshotBuilder& into) {
    cgroups.for_each([&](uint64_t key, const LabelPtr& cgroup) {
      std::vector<Field> fields = shares.values(*cgroup);
      for (Field& field : limits_ ? limits_->values(*cgroup) : std::vector<Field>())
        fields.push_back(std::move(field));
      into.announce("culprit_cgroup", keyed_label(key, cgroup->name, std::move(fields)));
    });
  }

  void add_stalls(const SchedProbe::Batches& batches, const DiskBatches& disks, StallJudge& judge,
                  SnapshotBuilder& into) override {
    const int64_t tick_ns = batches.back()->tick_ns;
    FlatMap<ThreadEvidence> evidence = evidence_.take(tick_ns);
    report_lost(into.health(), evidence_.take_dropped(),
                "samples of waits were lost, so shares are less exact");
    if (const std::string caveat = evidence_.caveat(); !caveat.empty()) into.health().degrade(caveat);

    DiskShares shares(disks);
    std::vector<Victim> victims;
    bool maybe_limited = false;
    each_thread(batches, [&](const ThreadTimes& times) {
      const Stall stall = judge.judge(times);
      if (stall.total_ns() == 0) return;
      victims.push_back({marked(times), times.threads, stall});
      shares.note_waiting(times.task, stall.io_ns + stall.async_io_ns + stall.fault_ns + stall.other_ns);
      maybe_limited = maybe_limited || stall.throttled_ns + stall.reclaim_ns > 0 ||
                      stall.fault_ns + stall.io_ns + stall.other_ns > 10 * kMillisecond;
    });
    if (limits_) limits_->update(tick_ns, maybe_limited, disks);

    Blamer blamer(tasks_.table(), limits_.get(), shares, tick_ns);
    FlatMap<LabelPtr> limiting_cgroups;
    for (const Victim& victim : victims) {
      const Task& task = victim.task;
      for (const Charge& charge : blamer.blame(task, victim.stall, evidence[task.thread->key])) {
        const CulpritLabels& culprit = charge.culprit;
        into.add(task,
                 {{"culprit", culprit.label},
                  {"cause", cause_label(charge.cause)},
                  {"culprit_cgroup", culprit.cgroup},
                  {"wait", charge.wait},
                  {"device", charge.device}},
                 {{"caused_ns", charge.caused_ns}, {"victims", victim.threads}});
        if (culprit.cgroup && culprit.label->pid == 0 && is_named(*culprit.label))
          limiting_cgroups[culprit.cgroup->key] = culprit.cgroup;
      }
    }
    add_limits(limiting_cgroups, shares, into);
  }

  Evidence evidence_;
  std::unique_ptr<Limits> limits_;
};

}  // namespace

std::unique_ptr<Collector> make_blame_collector(Kernel& kernel) {
  return std::make_unique<BlameCollector>(kernel);
}

}  // namespace kerntop
