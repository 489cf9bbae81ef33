#include "collectors/tabs/locks/user_locks.hpp"

#include "bpf/user_locks.skel.h"
#include "collectors/stacks/kernel_names.hpp"

namespace kerntop {

UserLocks::UserLocks(Kernel& kernel)
    : tasks_(kernel.bpf_tasks()),
      names_(kernel.part<Helpers>(), tasks_.table()),
      inner_tids_(tasks_.table()) {
  {
    const std::lock_guard turn(kernel.loading());
    bpf_ = std::make_unique<Bpf<user_locks_bpf>>(tasks_.btf());
    tasks_.load_beside(*bpf_);
  }
  table_.emplace((*bpf_)->maps.table, kernel.table_entries() / 2 + 1);
  samples_.emplace((*bpf_)->maps.stack_samples,
                   [this](std::string_view record) { names_.add(load<user_stack_sample>(record.data())); });
  (*bpf_)->bss->room_for_samples = USER_STACKS_PER_LOOK;
  lease_.emplace(kernel.hooks().add(
      bpf_->hook_terms("waits for pthread locks", [this] { tasks_.forget(LOOSE_USER_LOCK_WAIT); })));
}

UserLocks::~UserLocks() = default;

void UserLocks::take_samples(int64_t patience_ns) {
  if ((*bpf_)->bss->room_for_samples != USER_STACKS_PER_LOOK) tasks_.sync();
  samples_->drain();
  (*bpf_)->bss->room_for_samples = USER_STACKS_PER_LOOK;
  names_.exchange(patience_ns);
}

void UserLocks::poll() { take_samples(0); }

void UserLocks::describe(Waits& waits) {
  static const std::array kTypes{named_label("pthread_mutex"), named_label("pthread_rwlock")};
  const lock_key& key = waits.key;
  const auto waiter = tasks_.table().by_key(key.task);
  const LabelPtr process = waiter ? waiter->task.process : unknown_label();
  const LabelPtr& type = kTypes.at(key.type == USER_RWLOCK ? 1 : 0);
  const std::string address = fmt::format("{:#x}", key.address);
  const std::string variable = names_.variable(*process, key.address);
  const LabelPtr stack = names_.stack(key);
  waits.labels = {
      keyed_label(mix(mix(process->key, key.address), type->key), variable.empty() ? address : variable,
                  {{"address", address}, {"type", type->name}}),
      type, stack ? stack : KernelNames::missing_stack()};
  if (!waiter || key.owner == 0) return;

  // A lock that processes share may hold the tid of another pid namespace, which may be anybody's here.
  waits.owner_certain = (key.owner_certain & TRAIT_PRIVATE) != 0;
  if ((key.owner_certain & TRAIT_IN_PID_NAMESPACE) != 0) {
    waits.owner = inner_tids_.find(*process, static_cast<uint32_t>(key.owner));
  } else if (const auto owner = tasks_.table().by_tid(static_cast<int32_t>(key.owner), monotonic_ns());
             owner && (!waits.owner_certain || owner->task.process->key == process->key)) {
    waits.owner = owner->task.thread->key;
  }
}

UserLocks::Interval UserLocks::take(Health& health) {
  Interval interval;
  interval.coverage = lease_->take_coverage(health);
  table_->take([&](const lock_key& key, const lock_waits& totals) {
    if (totals.count != 0 && interval.coverage > 0) interval.waits.push_back({key, totals});
  });
  constexpr int64_t kPatienceNs = 200 * kMillisecond;
  take_samples(kPatienceNs);
  if (!interval.waits.empty()) tasks_.sync();
  inner_tids_.begin_interval();
  for (Waits& waits : interval.waits) describe(waits);
  names_.end_interval();
  return interval;
}

}  // namespace kerntop
