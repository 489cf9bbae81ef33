#include <unistd.h>

#include "collectors/probes/limit_probe.hpp"
#include "collectors/probes/stall_collector.hpp"
#include "collectors/resources/memory_takers.hpp"
#include "collectors/tabs/blame/blamer.hpp"
#include "collectors/tabs/blame/evidence.hpp"
#include "collectors/tabs/blame/lock_holders.hpp"
#include "collectors/tabs/blame/tab.hpp"
#include "collectors/tasks/attribution.hpp"
#include "collectors/tasks/cgroup_details.hpp"

namespace kerntop {
namespace {

class KernelLimits : public LimitSource {
 public:
  // `probe` may be null.
  KernelLimits(Kernel& kernel, LimitProbe* probe)
      : names_(kernel.bpf_tasks().names()),
        probe_(probe),
        takers_(kernel.part<MemoryTakers>()),
        details_(kernel.cgroups()) {}

  std::vector<limit_record> list() override {
    std::vector<limit_record> records = probe_ != nullptr ? probe_->list() : std::vector<limit_record>();
    // What a process holds in pipes, sockets and files on tmpfs is no part of the size that the kernel gives.
    for (const MemoryTakers::Taker& taker : takers_.list()) {
      for (limit_record& record : records) {
        if (record.type == LIMIT_PROCESS_SIZE && record.task == taker.task.process->key)
          record.value = std::max<uint64_t>(record.value, static_cast<uint64_t>(taker.bytes));
      }
    }
    return records;
  }
  LabelPtr cgroup(uint64_t key) override { return names_.cgroup(key); }
  std::vector<LabelPtr> details(std::vector<LabelPtr> cgroups) override {
    return details_.ask(std::move(cgroups));
  }
  std::string vmstat() override { return read_file("/proc/vmstat").value_or(""); }

 private:
  Names& names_;
  LimitProbe* probe_;
  MemoryTakers& takers_;
  CgroupDetails details_;
};

LabelPtr with_field(const LabelPtr& label, Field field) {
  auto copy = std::make_shared<Label>(*label);
  copy->fields.push_back(std::move(field));
  return copy;
}

class BlameCollector : public StallCollector {
 public:
  explicit BlameCollector(Kernel& kernel)
      : StallCollector(kernel),
        evidence_(kernel, disks_),
        limit_source_(kernel, limit_probe_),
        limits_(tasks_.table(), limit_source_, sysconf(_SC_PHYS_PAGES) * page_bytes()),
        own_pid_(getpid()) {}

  [[nodiscard]] int wake_fd() const override { return evidence_.wake_fd(); }
  void poll() override {
    evidence_.poll();
    StallCollector::poll();
  }

 private:
  // A wait for a disk that is shorter than this is not worth a look at limits and loads.
  static constexpr Value kNotableWaitNs = 10 * kMillisecond;

  struct Stalled {
    Task task;
    Value threads;
    Stall stall;

    [[nodiscard]] Value maybe_for_disk_ns() const {
      return stall.io_ns + stall.async_io_ns + stall.fault_ns + stall.other_ns;
    }
    [[nodiscard]] bool waited_for_disk() const { return maybe_for_disk_ns() > kNotableWaitNs; }
    [[nodiscard]] bool may_be_limited() const {
      return stall.throttled_ns + stall.reclaim_ns > 0 || waited_for_disk();
    }
  };

  static std::vector<Stalled> stalled_threads(const SchedProbe::Batches& batches, StallJudge& judge) {
    std::vector<Stalled> all;
    each_thread(batches, [&](const ThreadTimes& times) {
      const Stall stall = judge.judge(times);
      if (stall.total_ns() == 0) return;
      all.push_back({times.task, times.threads, stall});
      // Findings rank kernel threads lower, in recordings too.
      if (times.kernel_thread)
        all.back().task.process = with_field(times.task.process, {"kernel_thread", true});
    });
    return all;
  }

  // kerntop does take its turn on a CPU, and says so once that matters. Until then it is among the [other]
  // ones.
  [[nodiscard]] const CulpritLabels& shown_culprit(const Charge& charge) const {
    constexpr int64_t kTriflingPercent = 25;
    const Label& culprit = *charge.culprit.label;
    const bool is_own = culprit.pid == own_pid_ || (culprit.pid != 0 && culprit.name.starts_with("kt-"));
    return is_own && charge.caused_ns < interval_ns_ * kTriflingPercent / 100 ? CulpritLabels::others()
                                                                              : charge.culprit;
  }

  // With thousands of devices the counts are costly, and are read only while somebody waits.
  void read_disk_loads(const DiskBatches& disks, bool needed) {
    constexpr int64_t kCheapReadingNs = 2 * kMillisecond;
    const bool is_busy = !disks.empty() && (reading_ns_ == 0 || !disks.back()->uses.empty());
    if (disks.empty() || !(needed || (is_busy && reading_ns_ < kCheapReadingNs))) return disk_loads_.forget();
    const int64_t began_ns = monotonic_ns();
    disk_loads_.update(began_ns, read_file("/proc/diskstats").value_or(""), *disks.back()->disks);
    const int64_t took_ns = monotonic_ns() - began_ns;
    reading_ns_ = reading_ns_ == 0 ? took_ns : std::min(reading_ns_, took_ns);
  }

  void look_at_lock_holders(const std::vector<Stalled>& victims, FlatMap<ThreadEvidence>& evidence,
                            int64_t tick_ns) {
    for (const Stalled& victim : victims) {
      if (victim.stall.kernel_lock_ns > 0) holders_.note(victim.task, evidence[victim.task.thread->key]);
    }
    holders_.look(tick_ns, interval_ns_, [&](const Label& thread) {
      try {
        return waits_ != nullptr ? waits_->activity_of(thread) : "";
      } catch (const Failure&) {
        // The culprit is known without it.
        return std::string();
      }
    });
  }

  void add_limits(FlatMap<LabelPtr>& cgroups, const DiskShares& shares, SnapshotBuilder& into) {
    cgroups.for_each([&](uint64_t key, const LabelPtr& cgroup) {
      std::vector<Field> fields = shares.values(*cgroup);
      for (Field& field : limits_.values(*cgroup)) fields.push_back(std::move(field));
      into.announce("culprit_cgroup", keyed_label(key, cgroup->name, std::move(fields)));
    });
  }

  void add_charge(const Stalled& victim, const Charge& charge, SnapshotBuilder& into) const {
    const CulpritLabels& culprit = shown_culprit(charge);
    into.add(victim.task,
             {{"culprit", holders_.described(culprit.label)},
              {"cause", cause_label(charge.cause)},
              {"culprit_cgroup", culprit.cgroup},
              {"wait", charge.wait},
              {"device", charge.device},
              {"lock_site", charge.lock_site}},
             {{"caused_ns", charge.caused_ns}, {"victims", victim.threads}});
  }

  void add_stalls(const SchedProbe::Batches& batches, const DiskBatches& disks, StallJudge& judge,
                  SnapshotBuilder& into) override {
    const int64_t tick_ns = batches.back()->tick_ns;
    FlatMap<ThreadEvidence> evidence = evidence_.take(tick_ns);
    report_lost(into.health(), evidence_.take_dropped(),
                "samples of waits were lost, so shares are less exact");
    for (const std::string& caveat : {evidence_.caveat(), limit_gaps_}) {
      if (!caveat.empty()) into.health().degrade(caveat);
    }

    const std::vector<Stalled> victims = stalled_threads(batches, judge);
    read_disk_loads(disks, std::ranges::any_of(victims, &Stalled::waited_for_disk));
    limits_.update(tick_ns, std::ranges::any_of(victims, &Stalled::may_be_limited), disks);
    disk_users_.update(disks, disk_loads_);
    DiskShares shares(disk_users_, disk_loads_);
    for (const Stalled& victim : victims) shares.note_waiting(victim.task, victim.maybe_for_disk_ns());

    look_at_lock_holders(victims, evidence, tick_ns);
    Blamer blamer(tasks_.table(), limits_, shares, tick_ns);
    FlatMap<LabelPtr> limiting_cgroups;
    for (const Stalled& victim : victims) {
      for (const Charge& charge :
           blamer.blame({victim.task, victim.stall, evidence[victim.task.thread->key]})) {
        add_charge(victim, charge, into);
        const CulpritLabels& culprit = charge.culprit;
        if (culprit.cgroup && culprit.label->pid == 0 && is_named(*culprit.label))
          limiting_cgroups[culprit.cgroup->key] = culprit.cgroup;
      }
    }
    add_limits(limiting_cgroups, shares, into);
  }

  Evidence evidence_;
  std::string limit_gaps_ = limit_probe_ != nullptr ? limit_probe_->gaps() : "";
  KernelLimits limit_source_;
  Limits limits_;
  DiskLoads disk_loads_;
  DiskUsers disk_users_;
  LockHolders holders_{tasks_.table()};
  int32_t own_pid_;
  int64_t reading_ns_ = 0;  // the least that a reading of the disks' loads has taken
};

}  // namespace

std::unique_ptr<Collector> make_blame_collector(Kernel& kernel) {
  return std::make_unique<BlameCollector>(kernel);
}

}  // namespace kerntop
