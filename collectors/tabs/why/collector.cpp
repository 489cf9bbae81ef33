#include "collectors/probes/stall_collector.hpp"
#include "collectors/tabs/why/tab.hpp"
#include "collectors/tasks/cgroup_details.hpp"

namespace kerntop {
namespace {

class WhyCollector : public StallCollector {
 public:
  explicit WhyCollector(Kernel& kernel) : StallCollector(kernel), details_(kernel.cgroups()) {}

 private:
  void add_thread(const Task& task, const Stall& stall, SnapshotBuilder& into) const {
    const Value lock =
        stall.spinning_ns + stall.kernel_lock_ns + stall.user_lock_ns + stall.listed_as(StallPart::lock);
    const Value fault = stall.fault_ns + stall.listed_as(StallPart::fault);
    into.add(task, {},
             {{"stall_ns", stall.total_ns()},
              {"cpu_wait_ns", stall.queued_ns + stall.interrupted_ns + stall.stolen_ns},
              {"throttled_ns", stall.throttled_ns},
              {"lock_wait_ns", (sees_locks_ && coverage_.locks > 0) || lock > 0 ? lock : kUnknown},
              {"reclaim_ns", sees_reclaim_ ? stall.reclaim_ns : kUnknown},
              {"fault_wait_ns", faults_ != nullptr || fault > 0 ? fault : kUnknown},
              {"io_wait_ns", stall.io_ns + stall.async_io_ns + stall.listed_as(StallPart::io)},
              {"other_wait_ns", stall.other_ns + stall.listed_as(StallPart::other)},
              {"work_ns", stall.work_ns},
              {"idle_ns", stall.idle_ns}});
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

  void add_stalls(const SchedProbe::Batches& batches, const DiskBatches& /*disks*/, StallJudge& judge,
                  SnapshotBuilder& into) override {
    each_thread(batches, [&](const ThreadTimes& times) { add_thread(times.task, judge.judge(times), into); });
    add_cgroup_details(into);
  }

  CgroupDetails details_;
};

}  // namespace

std::unique_ptr<Collector> make_why_collector(Kernel& kernel) {
  return std::make_unique<WhyCollector>(kernel);
}

}  // namespace kerntop
