#include "collectors/waits/wait_probe.hpp"

#include "bpf/stuck.h"
#include "bpf/stuck.skel.h"
#include "collectors/probes/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"
#include "collectors/waits/wait_graph.hpp"

namespace kerntop {

class WaitProbe::Worker {
 public:
  explicit Worker(Kernel& kernel) : tasks_(kernel.bpf_tasks()) {
    kernel.sched();
    const std::lock_guard turn(kernel.loading());
    bpf_map__set_max_entries(bpf_->maps.stacks, 1);
    tasks_.launch(bpf_);
    list_.emplace(bpf_->progs.list);
  }

  std::shared_ptr<const Waits> at(int64_t tick_ns) {
    const std::lock_guard lock(mutex_);
    if (latest_ && latest_->tick_ns >= tick_ns) return latest_;
    auto waits = std::make_shared<Waits>();
    waits->tick_ns = tick_ns;
    WaitGraph graph;
    std::vector<blocked_task> stuck;
    list_->each<blocked_task>([&](const blocked_task& record) {
      if (record.owner != 0 && record.owner != record.key)
        graph.add_wait(record.key, 0, record.owner, record.owner_certain != 0);
      if (record.stuck != 0) stuck.push_back(record);
    });
    for (const blocked_task& record : stuck) {
      ListedWait& wait = waits->listed[record.key];
      wait = {.key = record.key,
              .age_ns = static_cast<int64_t>(record.age_ns),
              .words = "uninterruptible sleep",
              .root_name = "[unknown]"};
      if (record.lock.address == 0) continue;
      wait.part = ListedWait::Part::lock;
      wait.cause = ListedWait::Cause::lock;
      wait.words = "kernel lock";
      const WaitGraph::Chain chain = graph.follow(record.key);
      const auto root = tasks_.table().by_key(chain.tasks.back());
      if (chain.tasks.size() == 1 || !root) continue;
      wait.root = root->task;
      wait.certain = chain.certain;
    }
    return latest_ = waits;
  }

 private:
  BpfTasks& tasks_;
  Bpf<stuck_bpf> bpf_;
  std::optional<TaskIterator> list_;
  std::mutex mutex_;
  std::shared_ptr<const Waits> latest_;
};

WaitProbe::WaitProbe(Kernel& kernel) : worker_(std::make_unique<Worker>(kernel)) {}
WaitProbe::~WaitProbe() = default;
std::shared_ptr<const Waits> WaitProbe::at(int64_t tick_ns) { return worker_->at(tick_ns); }

}  // namespace kerntop
