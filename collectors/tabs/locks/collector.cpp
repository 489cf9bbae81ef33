#include "bpf/locks/locks.h"

#include <bpf/bpf.h>

#include "bpf/holds.skel.h"
#include "bpf/locks.skel.h"
#include "bpf/locks/holds.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/alternating_table.hpp"
#include "collectors/probes/lock_probe.hpp"
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/tabs/locks/tab.hpp"
#include "collectors/tabs/locks/user_locks.hpp"
#include "collectors/tasks/attribution.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

// The function hooks of --lock-holds.
struct Holds {
  Bpf<holds_bpf> bpf;
  std::optional<AlternatingTable<lock_key, lock_holds>> table;
  std::optional<HookLease> lease;

  explicit Holds(Kernel& kernel) : bpf(kernel.bpf_tasks().btf()) {
    // Every lock that is taken needs an entry, not just the contended ones.
    const size_t entries = kernel.table_entries() * 8;
    const std::lock_guard turn(kernel.loading());
    bpf_map__set_max_entries(bpf->maps.stacks, static_cast<uint32_t>(entries / 4 + 1));
    bpf_map__set_max_entries(bpf->maps.held, static_cast<uint32_t>(std::min<size_t>(entries, 16384)));
    kernel.bpf_tasks().load_beside(bpf);
    table.emplace(bpf->maps.table, entries);
    Hook::Terms terms = bpf.hook_terms("lock acquisitions", [this] {
      drain_map(bpf_map__fd(bpf->maps.held), sizeof(hold_key), sizeof(hold), [](auto...) {});
    });
    // The kernel waits for a grace period at each function that it hooks.
    terms.shortest_turn_ns = 2 * kSecond;
    lease.emplace(kernel.hooks().add(std::move(terms)));
  }

  // Returns how many holds have gone untimed since the last call. If any have, it makes room by dropping
  // those of tasks that are gone, and those so old that another task must have released the lock.
  int64_t take_untimed(TaskTable& tasks, int64_t now_ns) const {
    auto untimed = static_cast<int64_t>(__atomic_exchange_n(&bpf->bss->untimed, 0, __ATOMIC_RELAXED));
    if (untimed == 0) return 0;
    const int held = bpf_map__fd(bpf->maps.held);
    std::vector<hold_key> stale;
    hold_key key{};
    // The walk starts over whenever its key is deleted, so it is bounded.
    for (uint32_t step = 0; step < 2 * bpf_map__max_entries(bpf->maps.held) &&
                            bpf_map_get_next_key(held, step == 0 ? nullptr : &key, &key) == 0;
         ++step) {
      hold entry{};
      if (bpf_map_lookup_elem(held, &key, &entry) != 0) continue;
      if (!tasks.by_key(key.task) || now_ns - static_cast<int64_t>(entry.since_ns) > 60 * kSecond)
        stale.push_back(key);
    }
    for (const hold_key& each : stale) untimed += bpf_map_delete_elem(held, &each) == 0 ? 1 : 0;
    return untimed;
  }
};

class LocksCollector : public Collector {
 public:
  explicit LocksCollector(Kernel& kernel)
      : tasks_(kernel.bpf_tasks()),
        interval_ns_(kernel.interval_ns()),
        bpf_(LockProbe::with_contention(kernel).bpf()),
        lease_(kernel.part<LockProbe>().hook()),
        labels_(kernel.part<KernelNames>()),
        attribution_(tasks_.table()),
        table_(bpf_->maps.table, kernel.table_entries()) {
    // An earlier collector may have taken stacks that this one does not know.
    ++bpf_->bss->stacks_round;
    try {
      user_locks_.emplace(kernel);
    } catch (const Failure& failure) {
      user_caveat_ = fmt::format("pthread locks are not counted: {}", failure.what());
    }
    try {
      if (kernel.capture().lock_holds) holds_ = std::make_unique<Holds>(kernel);
    } catch (const Failure& failure) {
      caveat_ = fmt::format("--lock-holds needs function hooks (fentry), so only contention is counted: {}",
                            failure.what());
    }
  }

  [[nodiscard]] int64_t patience_ns() const override { return poll_period_ns(interval_ns_); }
  void poll() override {
    if (user_locks_) user_locks_->poll();
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    ++round_;
    coverage_ = lease_.take_coverage(into.health());
    if (coverage_ == 0) add_unknown_fact(into);
    take_table(table_, bpf_->maps.stacks,
               [&](const lock_key& key, const lock_waits& waits) { add_kernel_waits(key, waits, into); });
    ++bpf_->bss->stacks_round;
    if (user_locks_) add_user_waits(into);
    int64_t lost = bpf_.take_lost();
    if (holds_) {
      coverage_ = holds_->lease->take_coverage(into.health());
      take_table(*holds_->table, holds_->bpf->maps.stacks,
                 [&](const lock_key& key, const lock_holds& holds) { add_holds(key, holds, into); });
      lost += holds_->bpf.take_lost();
      report_lost(into.health(), holds_->take_untimed(tasks_.table(), tick_ns),
                  "too many locks were held at once, so some holds were not timed; narrow it with -p");
    }
    // These are nearly all an interrupt's waits inside one of the hooks: counted, but no cause for doubt.
    into.health().lost += lost;
    attribution_.announce_changes(into);
    for (const std::string& caveat : {caveat_, user_caveat_, labels_.caveat()}) {
      if (!caveat.empty()) into.health().degrade(caveat);
    }
    forget_old_stacks();
    return tick_ns;
  }

 private:
  struct KnownStack {
    LabelPtr label;
    uint64_t round = 0;
  };

  template <typename Entry, typename Add>
  void take_table(AlternatingTable<lock_key, Entry>& table, const bpf_map* stacks, Add add) {
    bool prepared = false;
    table.take([&](const lock_key& key, const Entry& entry) {
      // Only after the swap are all the names that the table needs sure to be there.
      if (!std::exchange(prepared, true)) {
        tasks_.sync();
        drain_map(bpf_map__fd(stacks), sizeof(uint64_t), sizeof(kernel_stack),
                  [&](const char* hash, const char* frames) {
                    KnownStack& known = stacks_[load<uint64_t>(hash)];
                    if (!known.label) known.label = labels_.stack(load<kernel_stack>(frames));
                    known.round = round_;
                  });
      }
      if (entry.lock.address == 0 || coverage_ == 0) return;
      add(key, entry);
    });
  }

  // A wait may end long after its stack was saved, so stacks are kept for as long as there is room.
  void forget_old_stacks() {
    constexpr size_t kMostStacks = 16384;
    if (stacks_.size() > kMostStacks)
      stacks_.erase_if([&](const KnownStack& known) { return known.round != round_; });
  }

  LabelPtr owner_label(uint64_t owner, bool certain) {
    const auto info = owner != 0 ? tasks_.table().by_key(owner) : std::nullopt;
    if (!info) return unknown_owner_;
    auto label = std::make_shared<Label>(*info->task.thread);
    label->key = mix(label->key, certain ? 1 : 0);
    label->fields.push_back({"certain", certain});
    return label;
  }

  WaitLabels kernel_labels(const lock_key& key, const lock_identity& lock) {
    const KnownStack* stack = stacks_.find(key.stack);
    return {labels_.lock(lock), KernelNames::type(lock.type),
            stack != nullptr ? stack->label : KernelNames::missing_stack()};
  }

  std::optional<size_t> add(const lock_key& key, const WaitLabels& named, const LabelPtr& owner,
                            SnapshotBuilder& into, std::span<const NamedValue> values) {
    const auto task = attribution_.task(key.task);
    if (!task) return std::nullopt;
    const bool overflow = key.task == NO_TASK_KEY;
    if (overflow) into.health().note = "some locks found no room and are under [other]; raise --table-size";
    const std::array<NamedLabel, 4> labels{{{"lock", overflow ? other_label() : named.lock},
                                            {"type", overflow ? other_label() : named.type},
                                            {"stack", overflow ? other_label() : named.stack},
                                            {"owner", overflow ? other_label() : owner}}};
    return into.add_all(*task, labels, values);
  }

  void add_kernel_waits(const lock_key& key, const lock_waits& waits, SnapshotBuilder& into) {
    const bool has_owner = key.type != LOCK_SPINLOCK && key.type != LOCK_RWLOCK && key.owner != 0;
    add_waits(key, waits, kernel_labels(key, waits.lock),
              owner_label(has_owner ? tasks_.table().current_key(key.owner) : 0, key.owner_certain != 0),
              into);
  }

  void add_user_waits(SnapshotBuilder& into) {
    const UserLocks::Interval interval = user_locks_->take(into.health());
    coverage_ = interval.coverage;
    for (const UserLocks::Waits& each : interval.waits)
      add_waits(each.key, each.totals, each.labels, owner_label(each.owner, each.owner_certain), into);
  }

  [[nodiscard]] Value whole(uint64_t sum) const {
    return for_whole_interval(static_cast<Value>(sum), coverage_);
  }

  void add_waits(const lock_key& key, const lock_waits& waits, const WaitLabels& named, const LabelPtr& owner,
                 SnapshotBuilder& into) {
    std::vector<NamedValue> values{{"contended", whole(waits.count)},
                                   {"wait_ns", whole(waits.wait_ns)},
                                   {"min_wait_ns", static_cast<Value>(waits.min_ns)},
                                   {"max_wait_ns", static_cast<Value>(waits.max_ns)}};
    if (holds_) values.insert(values.end(), {{"acquired", 0}, {"hold_ns", 0}});
    const auto fact = add(key, named, owner, into, values);
    // The overflow entry mixes all bands.
    if (!fact || key.task == NO_TASK_KEY) return;
    for (uint32_t bucket = 0; bucket < BAND_BUCKETS; ++bucket)
      into.histogram(*fact).add(key.band * BAND_BUCKETS + bucket, waits.buckets[bucket]);
  }

  void add_holds(const lock_key& key, const lock_holds& holds, SnapshotBuilder& into) {
    const auto timed = [&](Value time) { return key.type == LOCK_RWLOCK ? kUnknown : time; };
    const std::array<NamedValue, 5> values{{{"contended", 0},
                                            {"wait_ns", 0},
                                            {"acquired", whole(holds.acquired)},
                                            {"hold_ns", timed(whole(holds.hold_ns))},
                                            {"max_hold_ns", timed(static_cast<Value>(holds.max_ns))}}};
    add(key, kernel_labels(key, holds.lock), nullptr, into, values);
  }

  BpfTasks& tasks_;
  const std::atomic<int64_t>& interval_ns_;
  Bpf<locks_bpf>& bpf_;
  HookLease lease_;
  KernelNames& labels_;
  Attribution attribution_;
  AlternatingTable<lock_key, lock_waits> table_;
  std::unique_ptr<Holds> holds_;
  std::optional<UserLocks> user_locks_;
  std::string caveat_;
  std::string user_caveat_;
  LabelPtr unknown_owner_ = keyed_label(unknown_label()->key, unknown_label()->name, {{"certain", false}});
  FlatMap<KnownStack> stacks_;
  uint64_t round_ = 0;
  double coverage_ = 1;  // of the table that is being taken
};

}  // namespace

std::unique_ptr<Collector> make_locks_collector(Kernel& kernel) {
  return std::make_unique<LocksCollector>(kernel);
}

}  // namespace kerntop
