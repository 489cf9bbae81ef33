#include "bpf/faults/faults.h"

#include "base/units.hpp"
#include "bpf/faults.skel.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/alternating_table.hpp"
#include "collectors/probes/counter_growth.hpp"
#include "collectors/probes/fault_probe.hpp"
#include "collectors/tabs/faults/tab.hpp"
#include "collectors/tasks/attribution.hpp"

namespace kerntop {
namespace {

class FaultsCollector : public Collector {
 public:
  explicit FaultsCollector(Kernel& kernel)
      : tasks_(kernel.bpf_tasks()),
        interval_ns_(kernel.interval_ns()),
        probe_(kernel.part<FaultProbe>()),
        lease_(probe_.hook()),
        stream_(kernel.capture().follow),
        attribution_(tasks_.table()),
        table_(probe_.bpf()->maps.table, kernel.table_entries()) {
    if (stream_)
      events_.emplace(probe_.bpf()->maps.events, [this](std::string_view record) {
        unsent_.push_back(load<fault_record>(record.data()));
      });
  }

  [[nodiscard]] int wake_fd() const override { return events_ ? events_->fd() : -1; }
  [[nodiscard]] int64_t patience_ns() const override {
    return events_ ? 20 * kMillisecond : poll_period_ns(interval_ns_);
  }

  void poll() override {
    new_cpus_ = probe_.keep_up();
    if (events_) send_events();
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    const double coverage = lease_.take_coverage(into.health());
    FlatMap<Value> seen;
    bool synced = false;
    table_.take([&](const fault_key& key, const fault_totals& totals) {
      if (!std::exchange(synced, true)) tasks_.sync();
      const auto task = totals.faults != 0 ? attribution_.task(key.task) : std::nullopt;
      if (!task) return;
      seen[key.task] += static_cast<Value>(totals.faults);
      const bool overflow = key.task == 0;
      const auto timed = [&](uint64_t time) {
        return totals.timed != 0 ? static_cast<Value>(time) : kUnknown;
      };
      into.add(*task,
               {{"file", overflow ? other_label() : tasks_.names().file(key.file)},
                {"charged_cgroup", overflow ? other_label() : tasks_.names().cgroup(key.charged_cgroup)}},
               {{"faults", static_cast<Value>(totals.faults)},
                {"wait_ns", timed(totals.wait_ns)},
                {"max_wait_ns", timed(totals.max_ns)}});
      if (overflow)
        into.health().note = "some faults found no room and are under [other]; raise --table-size";
    });
    if (coverage < 1) add_unseen(seen, coverage, into);
    if (coverage == 1 && probe_.hook()->attached()) counters_.reset();
    poll();
    attribution_.announce_changes(into);
    if (stream_) report_unfollowed();
    report_lost(into.health(), probe_.bpf().take_lost(), "some fault events were lost");
    if (std::exchange(reported_cpus_, new_cpus_) != new_cpus_)
      into.health().degrade("a CPU came online, and its first faults may be missing");
    return tick_ns;
  }

 private:
  // The kernel counts each thread's major faults, but knows neither their files nor their times. Until there
  // is an earlier reading of those counts, what the hook saw has to stand for the rest.
  void add_unseen(FlatMap<Value>& seen, double coverage, SnapshotBuilder& into) {
    const auto add = [&](uint64_t key, Value faults) {
      const auto task = faults > 0 ? attribution_.task(key) : std::nullopt;
      if (!task) return;
      into.add(*task, {{"file", unknown_label()}, {"charged_cgroup", unknown_label()}}, {{"faults", faults}});
      if (stream_) stream_->lost += faults;
    };
    if (counters_) {
      counters_->take().for_each([&](uint64_t key, const CounterGrowth::Counts& counts) {
        add(key, counts[COUNTER_MAJOR_FAULTS] - seen[key]);
      });
      return;
    }
    counters_.emplace(tasks_);
    if (coverage == 0) add_unknown_fact(into);
    seen.for_each(
        [&](uint64_t key, Value faults) { add(key, for_whole_interval(faults, coverage) - faults); });
  }

  // The tab's count of lost events would not do here, since it includes names that found no room.
  void report_unfollowed() {
    const auto total = static_cast<int64_t>(probe_.bpf()->bss->unfollowed_faults);
    if (total == unfollowed_) return;
    stream_->lost += total - std::exchange(unfollowed_, total);
    stream_->ready.signal();
  }

  void send_events() {
    events_->drain();
    if (unsent_.empty()) return;
    tasks_.sync();
    const int64_t to_wall = wall_ns() - monotonic_ns();
    for (const fault_record& record : unsent_) {
      const auto task = attribution_.task(record.key.task);
      if (!task) continue;
      FaultEvent event{
          static_cast<int64_t>(record.time_ns) + to_wall, record.wait_ns >= 0 ? record.wait_ns : kUnknown,
          record.offset >= 0 ? record.offset : kUnknown,  *task,
          tasks_.names().file(record.key.file),           tasks_.names().cgroup(record.key.charged_cgroup)};
      if (!stream_->events.try_push(event)) ++stream_->lost;
    }
    unsent_.clear();
    stream_->ready.signal();
  }

  BpfTasks& tasks_;
  const std::atomic<int64_t>& interval_ns_;
  FaultProbe& probe_;
  HookLease lease_;
  std::optional<CounterGrowth> counters_;  // while the hook comes and goes
  std::shared_ptr<FaultStream> stream_;
  Attribution attribution_;
  AlternatingTable<fault_key, fault_totals> table_;
  std::optional<RingReader> events_;
  std::vector<fault_record> unsent_;
  int64_t unfollowed_ = 0;
  int64_t new_cpus_ = 0;
  int64_t reported_cpus_ = 0;
};

}  // namespace

std::unique_ptr<Collector> make_faults_collector(Kernel& kernel) {
  return std::make_unique<FaultsCollector>(kernel);
}

}  // namespace kerntop
