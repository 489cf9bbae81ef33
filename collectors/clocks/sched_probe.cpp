#include "collectors/clocks/sched_probe.hpp"

#include <bpf/bpf.h>

#include "base/units.hpp"
#include "bpf/sched.skel.h"
#include "bpf/waits/stuck.h"

namespace kerntop {
namespace {

constexpr size_t kSleeperBytes = offsetof(thread_sample, cpu_stall_ns);

}  // namespace

SchedProbe::SchedProbe(Kernel& kernel) : tasks_(kernel.bpf_tasks()) {
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<sched_bpf>>(tasks_.btf());
  (*bpf_)->rodata->switch_has_state = tasks_.btf().arguments_of("sched_switch") >= 4;
  SchedHooks::prepare(*bpf_);
  tasks_.load_beside(*bpf_);
  exits_.emplace((*bpf_)->maps.exits, [this](std::string_view record) {
    unsettled_exits_.push_back(load<thread_sample>(record.data()));
  });
  sampler_.emplace((*bpf_)->progs.sample);
  hooks_.emplace(kernel, *bpf_, mutex_);
  coverage_.emplace(hooks_->switches());
}

SchedProbe::~SchedProbe() = default;

void SchedProbe::set_gil(int32_t global_pid, uint64_t address) {
  const int gils = bpf_map__fd((*bpf_)->maps.gils);
  if (address == 0) {
    bpf_map_delete_elem(gils, &global_pid);
  } else if (bpf_map_update_elem(gils, &global_pid, &address, BPF_ANY) == 0) {
    (*bpf_)->bss->any_gil_is_known = true;
  }
}

std::shared_ptr<SchedProbe::Batches> SchedProbe::subscribe() {
  const std::lock_guard lock(mutex_);
  return inboxes_.subscribe();
}

void SchedProbe::settle(const thread_sample& sample, int64_t tick_ns, std::vector<ThreadTimes>& into) {
  if (static_cast<int64_t>(sample.clock.first_ns) >= tick_ns) return;
  Entry& entry = ledgers_[sample.key];
  entry.key = sample.key;
  entry.seen_ns = tick_ns;
  into.push_back(entry.ledger.settle(sample, tick_ns));
  unnamed_keys_.push_back(sample.key);
}

template <typename Thread>
void SchedProbe::name(std::vector<uint64_t>& keys, std::vector<Thread>& threads) {
  const size_t first = threads.size() - keys.size();
  size_t kept = first;
  tasks_.table().by_keys(keys, [&](size_t index, std::optional<ThreadInfo> info) {
    // The iterator never reaches a task outside the namespace, so its exit would bring its whole life at
    // once.
    if (info && (!info->watched || info->task.thread->tid == 0)) return;
    if (kept != first + index) threads[kept] = std::move(threads[first + index]);
    threads[kept++].task = info ? std::move(info->task) : Task::all(unknown_label());
  });
  threads.resize(kept);
  keys.clear();
}

size_t SchedProbe::settle_walked(std::string_view records, Batch& batch) {
  std::vector<uint64_t> sleeper_keys;
  size_t at = 0;
  while (at + kSleeperBytes <= records.size()) {
    if (load<uint64_t>(&records[at + offsetof(thread_sample, blocked_ns)]) == STILL_ASLEEP) {
      if (Entry* entry = ledgers_.find(load<uint64_t>(&records[at]))) {
        entry->seen_ns = batch.tick_ns;
        batch.sleepers.push_back({{}, entry->ledger.sleep_until(batch.tick_ns)});
        sleeper_keys.push_back(entry->key);
      }
      at += kSleeperBytes;
      continue;
    }
    if (at + sizeof(thread_sample) > records.size()) break;
    const auto sample = load<thread_sample>(&records[at]);
    settle(sample, batch.tick_ns, batch.threads);
    batch.any_stuck = batch.any_stuck || sample.blocked_ns >= STUCK_AFTER_NS;
    at += sizeof sample;
  }
  name(sleeper_keys, batch.sleepers);
  name(unnamed_keys_, batch.threads);
  return at;
}

void SchedProbe::settle_exits(int64_t tick_ns) {
  exits_->drain();
  tasks_.sync();
  std::erase_if(unsettled_exits_, [&](const thread_sample& sample) {
    if (static_cast<int64_t>(sample.clock.since_ns) > tick_ns) return false;
    settle(sample, tick_ns, exited_);
    ledgers_.erase(sample.key);
    return true;
  });
  name(unnamed_keys_, exited_);
  if (exited_.size() <= kMostExits) return;
  const auto busy = [](const ThreadTimes& times) {
    return times.time_ns[TIME_RUN] + times.time_ns[TIME_RUNNABLE];
  };
  std::nth_element(
      exited_.begin(), exited_.begin() + kMostExits, exited_.end(),
      [&](const ThreadTimes& left, const ThreadTimes& right) { return busy(left) > busy(right); });
  if (!other_exited_) {
    other_exited_.emplace();
    other_exited_->task = Task::all(other_label());
    other_exited_->threads = 0;
  }
  for (size_t index = kMostExits; index < exited_.size(); ++index) other_exited_->add(exited_[index]);
  exited_.resize(kMostExits);
}

void SchedProbe::poll() {
  const std::lock_guard lock(mutex_);
  // A tick may have passed that no reader has asked about yet, so the newest exits wait.
  settle_exits(monotonic_ns() - 100 * kMillisecond);
}

void SchedProbe::sample_all(int64_t tick_ns) {
  auto batch = std::make_shared<Batch>();
  batch->tick_ns = sampled_ns_ = tick_ns;
  batch->sleepers.reserve(ledgers_.size());
  tasks_.sync();
  batch->coverage = coverage_->take();
  hooks_->catch_up();
  auto& globals = *(*bpf_)->bss;
  globals.previous_sample_ns = std::exchange(globals.sample_ns, static_cast<uint64_t>(tick_ns));
  sampler_->run([&](std::string_view records) { return settle_walked(records, *batch); });
  settle_exits(tick_ns);
  for (const thread_sample& sample : unsettled_exits_) settle(sample, tick_ns, batch->threads);
  name(unnamed_keys_, batch->threads);
  std::move(exited_.begin(), exited_.end(), std::back_inserter(batch->threads));
  exited_.clear();
  if (other_exited_) batch->threads.push_back(*std::exchange(other_exited_, std::nullopt));
  batch->lost = bpf_->take_lost();
  const auto missed = static_cast<int64_t>(globals.missed_events);
  batch->missed = missed - std::exchange(missed_, missed);
  // Each turn of the hook begins in the middle of things.
  if (batch->coverage < 1) batch->missed = 0;
  // A thread that is exiting is out of the iterator's reach, but has yet to send its last reading.
  ledgers_.erase_if([&](const Entry& entry) {
    return entry.seen_ns < tick_ns - 10 * kSecond && !tasks_.table().by_key(entry.key);
  });
  inboxes_.post(batch);
}

SchedProbe::Batches SchedProbe::take(Batches& inbox, int64_t tick_ns) {
  const std::lock_guard lock(mutex_);
  if (tick_ns > sampled_ns_) sample_all(tick_ns);
  return std::exchange(inbox, {});
}

}  // namespace kerntop
