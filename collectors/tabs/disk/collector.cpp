#include "collectors/kernel/kernel.hpp"
#include "collectors/probes/disk_probe.hpp"
#include "collectors/tabs/disk/disk_counters.hpp"
#include "collectors/tabs/disk/tab.hpp"
#include "collectors/tasks/attribution.hpp"

namespace kerntop {
namespace {

class DiskCollector : public Collector {
 public:
  explicit DiskCollector(Kernel& kernel)
      : interval_ns_(kernel.interval_ns()),
        probe_(kernel.part<DiskProbe>()),
        lease_(probe_.hook()),
        inbox_(probe_.subscribe()),
        attribution_(kernel.bpf_tasks().table()),
        watches_all_(kernel.capture().watches_all()) {}

  [[nodiscard]] int64_t patience_ns() const override { return poll_period_ns(interval_ns_); }
  void poll() override { probe_.poll(); }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    if (!gaps_.empty()) into.health().degrade(gaps_);
    const DiskBatches batches = probe_.take(*inbox_, tick_ns);
    for (const auto& batch : batches) {
      report_lost(into.health(), batch->lost,
                  "some requests were missed or have no process; a larger --table-size has room for more");
      if (batch->coverage < 1) probe_.hook()->mark_sampled(into.health());
      if (batch == batches.back()) add_counted(*batch, into);
      for (const DiskUse& use : batch->uses) {
        if (use.watched) add(use, *batch->disks, batch == batches.back(), into);
      }
      reached_ns_ = batch->tick_ns;
    }
    attribution_.announce_changes(into);
    return reached_ns_ != 0 ? reached_ns_ : tick_ns;
  }

 private:
  // The devices' own counts are of all tasks, so they are no use under a filter.
  void add_counted(const DiskBatch& batch, SnapshotBuilder& into) {
    if (batch.coverage == 1) {
      counters_.forget();
      return;
    }
    const std::vector<DiskUse> uses =
        counters_.take(watches_all_ ? read_file("/proc/diskstats").value_or("") : "", *batch.disks);
    if (batch.coverage > 0) return;
    for (const DiskUse& use : uses) add(use, *batch.disks, true, into);
    if (uses.empty()) add_unknown_fact(into);
  }

  void add(const DiskUse& use, const Disks& disks, bool latest, SnapshotBuilder& into) {
    const bool overflow = use.device == 0;
    if (overflow)
      into.health().note = "some requests found no room and are under [other]; raise --table-size";
    const size_t fact = into.add(attribution_.refresh(use.task),
                                 {{"device", overflow ? other_label() : disks.label(use.device)},
                                  {"operation", overflow ? other_label() : operations_.at(use.operation)},
                                  {"file", use.file}},
                                 {{"requests", use.requests},
                                  {"bytes", use.bytes},
                                  {"wait_ns", use.wait_ns},
                                  {"max_wait_ns", use.max_wait_ns},
                                  {"in_flight", latest ? use.in_flight : 0},
                                  {"errors", use.errors}});
    into.histogram(fact).merge(use.latency);
  }

  const std::atomic<int64_t>& interval_ns_;
  DiskProbe& probe_;
  std::string gaps_ = probe_.gaps();
  HookLease lease_;
  std::shared_ptr<DiskBatches> inbox_;
  Attribution attribution_;
  bool watches_all_;
  DiskCounters counters_;
  std::array<LabelPtr, DISK_OPERATIONS> operations_{named_label("read"), named_label("write"),
                                                    named_label("flush"), named_label("discard")};
  int64_t reached_ns_ = 0;
};

}  // namespace

std::unique_ptr<Collector> make_disk_collector(Kernel& kernel) {
  return std::make_unique<DiskCollector>(kernel);
}

}  // namespace kerntop
