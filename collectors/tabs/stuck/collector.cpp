#include "bpf/stuck.h"

#include <bpf/bpf.h>

#include "bpf/stuck.skel.h"
#include "collectors/probes/alternating_table.hpp"
#include "collectors/probes/kernel.hpp"
#include "collectors/probes/thread_times_collector.hpp"
#include "collectors/stacks/lock_labels.hpp"
#include "collectors/tabs/stuck/tab.hpp"
#include "collectors/waits/wait_graph.hpp"

namespace kerntop {
namespace {

const LabelPtr& unknown_owner() {
  static const LabelPtr label = keyed_label(unknown_label()->key, unknown_label()->name,
                                            {{"certain", false},
                                             {"task_state", {}},
                                             {"cgroup", {}},
                                             {"frames", std::vector<std::string>()},
                                             {"deadlock", false}});
  return label;
}

FieldValue frames_of(const LabelPtr& stack) { return *stack->field<std::vector<std::string>>("frames"); }

class StuckCollector : public ThreadTimesCollector {
 public:
  explicit StuckCollector(Kernel& kernel) : ThreadTimesCollector(kernel), labels_(kernel.lock_labels()) {
    try {
      kernel.locks();
    } catch (const Failure& failure) {
      caveat_ = fmt::format("locks and their holders are not known: {}", failure.what());
    }
    const std::lock_guard turn(kernel.loading());
    bpf_map__set_max_entries(bpf_->maps.stacks, 1);
    tasks_.launch(bpf_);
    list_.emplace(bpf_->progs.list);
  }

 private:
  struct Waiter {
    blocked_task record;
    Task task;
    WaitGraph::Chain chain;
  };

  std::vector<Waiter> find_waiters() {
    std::vector<Waiter> waiters;
    WaitGraph graph;
    bpf_->bss->list_holders = false;
    list_->each<blocked_task>([&](const blocked_task& record) {
      const auto info = tasks_.table().by_key(record.key);
      if (!info) return;
      // A waiter that is being handed its lock already stands as the owner.
      const bool handed_over = record.owner == record.key && record.state == 'R';
      if (!handed_over && tasks_.table().by_key(record.owner))
        graph.add_wait(record.key, info->task.thread->tid, record.owner, record.owner_certain != 0);
      if (record.stuck != 0 && info->watched) waiters.push_back({record, info->task, {}});
    });
    for (Waiter& waiter : waiters) waiter.chain = graph.follow(waiter.record.key);
    return waiters;
  }

  FlatMap<blocked_task> describe_roots(const std::vector<Waiter>& waiters) {
    FlatMap<blocked_task> roots;
    const int wanted = bpf_map__fd(bpf_->maps.holders);
    for (const Waiter& waiter : waiters) {
      const uint64_t root = waiter.chain.tasks.back();
      const uint8_t present = 1;
      if (waiter.chain.tasks.size() > 1 && roots.insert(root).second)
        bpf_map_update_elem(wanted, &root, &present, BPF_ANY);
    }
    if (roots.size() == 0) return roots;
    bpf_->bss->list_holders = true;
    list_->each<blocked_task>([&](const blocked_task& record) { roots[record.key] = record; });
    drain_map(wanted, sizeof(uint64_t), sizeof(uint8_t), [](const char* /*key*/, const char* /*value*/) {});
    return roots;
  }

  LabelPtr owner_label(const WaitGraph::Chain& chain, const blocked_task& root) {
    const auto info = tasks_.table().by_key(chain.tasks.back());
    if (!info) return unknown_owner();
    auto label = std::make_shared<Label>(*info->task.thread);
    label->key = mix(label->key, chain.certain ? 1 : 0);
    label->fields.insert(
        label->fields.end(),
        {{"certain", chain.certain},
         {"task_state", root.state != 0 ? FieldValue(std::string(1, root.state)) : FieldValue()},
         {"cgroup", info->task.cgroup->name},
         {"frames", frames_of(labels_.stack(root.stack))},
         {"deadlock", chain.deadlock}});
    return label;
  }

  LabelPtr thread_label(const Waiter& waiter, const LabelPtr& stack) {
    std::vector<int64_t> tids;
    for (const uint64_t key : waiter.chain.tasks) {
      const auto info = tasks_.table().by_key(key);
      tids.push_back(info ? info->task.thread->tid : 0);
    }
    auto label = std::make_shared<Label>(*waiter.task.thread);
    label->fields.insert(label->fields.end(), {{"frames", frames_of(stack)}, {"chain", std::move(tids)}});
    return label;
  }

  void add(const SchedProbe::Batches& batches, SnapshotBuilder& into) override {
    for (const std::string& caveat : {caveat_, labels_.caveat()}) {
      if (!caveat.empty()) into.health().degrade(caveat);
    }
    if (batches.empty() || !batches.back()->any_stuck) return;
    const std::vector<Waiter> waiters = find_waiters();
    FlatMap<blocked_task> roots = describe_roots(waiters);
    FlatMap<LabelPtr> owners;
    for (const Waiter& waiter : waiters) {
      const uint64_t root = waiter.chain.tasks.back();
      LabelPtr owner = unknown_owner();
      if (waiter.chain.tasks.size() > 1) {
        LabelPtr& known = owners[mix(root, waiter.chain.certain ? 1 : 0)];
        if (!known) known = owner_label(waiter.chain, roots[root]);
        owner = known;
      }
      const lock_identity& lock = waiter.record.lock;
      const LabelPtr stack = labels_.stack(waiter.record.stack);
      Task task = waiter.task;
      task.thread = thread_label(waiter, stack);
      into.add(task,
               {{"owner", owner},
                {"lock", lock.address != 0 ? labels_.lock(lock) : nullptr},
                {"type", lock.address != 0 ? LockLabels::type(lock.type) : nullptr},
                {"stack", stack}},
               {{"waiters", 1}, {"age_ns", static_cast<Value>(waiter.record.age_ns)}});
    }
  }

  LockLabels& labels_;
  std::string caveat_;
  Bpf<stuck_bpf> bpf_;
  std::optional<TaskIterator> list_;
};

}  // namespace

std::unique_ptr<Collector> make_stuck_collector(Kernel& kernel) {
  return std::make_unique<StuckCollector>(kernel);
}

}  // namespace kerntop
