#include "collectors/probes/fault_probe.hpp"
#include "collectors/probes/kernel.hpp"
#include "collectors/probes/thread_times_collector.hpp"
#include "collectors/tabs/why/tab.hpp"
#include "collectors/tasks/cgroup_details.hpp"

namespace kerntop {
namespace {

class WhyCollector : public ThreadTimesCollector {
 public:
  explicit WhyCollector(Kernel& kernel) : ThreadTimesCollector(kernel), details_(kernel.cgroups()) {
    sees_locks_ = attach("lock waits", [&] { kernel.locks(); });
    sees_reclaim_ = attach("reclaim", [&] { kernel.reclaim(); });
    attach("major faults", [&] { faults_ = &kernel.faults(); });
  }

  void poll() override {
    ThreadTimesCollector::poll();
    if (faults_ != nullptr) faults_->cover_new_cpus();
  }

 private:
  template <typename Attach>
  bool attach(const char* subject, Attach action) {
    try {
      action();
      return true;
    } catch (const Failure& failure) {
      caveats_.push_back(
          fmt::format("{} cannot be told from other waits and work: {}", subject, failure.what()));
      return false;
    }
  }

  void add_thread(const ThreadTimes& times, SnapshotBuilder& into) const {
    const auto asleep = [&](size_t reason) {
      return times.time_ns[TIME_SLEEP + reason] + times.time_ns[TIME_BLOCKED + reason];
    };
    const auto& on_cpu = times.cpu_stall_ns;
    const Value cpu = times.time_ns[TIME_RUNNABLE];
    const Value throttled = times.time_ns[TIME_THROTTLED];
    const Value lock = asleep(WAIT_LOCK) + on_cpu[CPU_LOCK];
    const Value reclaim = asleep(WAIT_RECLAIM) + on_cpu[CPU_RECLAIM];
    const Value fault = asleep(WAIT_FAULT) + on_cpu[CPU_FAULT];
    const Value io = asleep(WAIT_IO);
    const Value other = times.time_ns[TIME_BLOCKED];
    into.add(
        times.task, {},
        {{"stall_ns", cpu + throttled + lock + reclaim + fault + io + other},
         {"cpu_wait_ns", cpu},
         {"throttled_ns", throttled},
         {"lock_wait_ns", sees_locks_ ? lock : kUnknown},
         {"reclaim_ns", sees_reclaim_ ? reclaim : kUnknown},
         {"fault_wait_ns", faults_ != nullptr ? fault : kUnknown},
         {"io_wait_ns", io},
         {"other_wait_ns", other},
         {"work_ns", times.time_ns[TIME_RUN] - on_cpu[CPU_LOCK] - on_cpu[CPU_RECLAIM] - on_cpu[CPU_FAULT]},
         {"idle_ns", times.time_ns[TIME_SLEEP] + times.time_ns[TIME_STOPPED]}});
  }

  // Reading a cgroup's statistics is not free, so only the most stalled get their details.
  void add_cgroup_details(SnapshotBuilder& into) {
    constexpr size_t kMostDetailed = 16;
    const Snapshot& facts = into.peek();
    const size_t cgroups = facts.spec->dimension(kCgroup).value();
    const size_t stall = facts.spec->main_measure();
    std::vector<std::pair<Value, LabelPtr>> stalls;
    for (const LabelPtr& cgroup : facts.labels[cgroups]) stalls.emplace_back(0, cgroup);
    for (size_t fact = 0; fact < facts.size(); ++fact)
      stalls[facts.ref(fact, cgroups)].first += facts.values_of(fact)[stall];
    std::erase_if(stalls, [](const auto& each) { return !each.second->name.starts_with('/'); });
    std::sort(stalls.begin(), stalls.end(), std::greater());
    std::vector<LabelPtr> chosen;
    for (size_t index = 0; index < std::min(stalls.size(), kMostDetailed); ++index)
      chosen.push_back(stalls[index].second);
    for (const LabelPtr& detailed : details_.ask(std::move(chosen))) into.announce(kCgroup, detailed);
  }

  void add(const SchedProbe::Batches& batches, SnapshotBuilder& into) override {
    for (const std::string& caveat : caveats_) into.health().degrade(caveat);
    each_thread(batches, [&](const ThreadTimes& times) { add_thread(times, into); });
    add_cgroup_details(into);
  }

  CgroupDetails details_;
  FaultProbe* faults_ = nullptr;
  bool sees_locks_ = false;
  bool sees_reclaim_ = false;
  std::vector<std::string> caveats_;
};

}  // namespace

std::unique_ptr<Collector> make_why_collector(Kernel& kernel) {
  return std::make_unique<WhyCollector>(kernel);
}

}  // namespace kerntop
