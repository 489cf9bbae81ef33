#include "collectors/tabs/blame/blamer.hpp"

namespace kerntop {
namespace {

// Says of each charge what the victim waited for.
std::vector<Charge> described(std::vector<Charge> charges, Cause cause, const LabelPtr& wait) {
  if (charges.empty()) charges.push_back({.culprit = CulpritLabels::unknown(), .weight = 1});
  for (Charge& charge : charges) {
    charge.cause = cause;
    charge.wait = wait;
  }
  return charges;
}

std::vector<Charge> sole(CulpritLabels culprit, Cause cause, const LabelPtr& wait) {
  return {{std::move(culprit), cause, wait, nullptr, 1}};
}

void append_scaled(std::vector<Charge>& all, std::vector<Charge> more, double weight) {
  double total = 0;
  for (const Charge& charge : more) total += charge.weight;
  for (Charge& charge : more) {
    charge.weight *= weight / total;
    all.push_back(std::move(charge));
  }
}

// The words for waits that have no stack to tell.
struct PlainWaits {
  LabelPtr queue = wait_label(waits::run_queue);
  LabelPtr idle_cpu = wait_label(waits::idle_cpu);
  LabelPtr interrupts = wait_label(waits::interrupts);
  LabelPtr steal = wait_label(waits::steal);
  LabelPtr quota = wait_label(waits::quota);
  LabelPtr spinning = wait_label(waits::spinning);
  LabelPtr kernel_lock = wait_label(waits::kernel_lock);
  LabelPtr file_lock = wait_label(waits::flock);
  LabelPtr mutex = wait_label(waits::pthread_mutex);
  LabelPtr reclaim = wait_label(waits::reclaim);
  LabelPtr fault = wait_label(waits::major_fault);
  LabelPtr io = wait_label(waits::block_io);
  LabelPtr async_io = wait_label(waits::async_io);
};

const PlainWaits& plain() {
  static const PlainWaits waits;
  return waits;
}

const CulpritLabels& interrupts_culprit() {
  static const CulpritLabels culprit = CulpritLabels::named({Culprit::Kind::interrupts});
  return culprit;
}

const CulpritLabels& hypervisor_culprit() {
  static const CulpritLabels culprit = CulpritLabels::named({Culprit::Kind::hypervisor});
  return culprit;
}

}  // namespace

CulpritLabels Blamer::culprit_by_key(uint64_t key, bool certain) {
  CulpritLabels& culprit = culprits_[mix(key, certain ? 1 : 0)];
  if (!culprit.label) {
    const auto info = tasks_.by_key(key);
    culprit = info ? CulpritLabels::of(info->task, certain) : CulpritLabels::unknown();
  }
  return culprit;
}

std::vector<Charge> Blamer::for_cpu(const ThreadEvidence& evidence) {
  std::vector<Charge> charges{
      {interrupts_culprit(), Cause::cpu, plain().queue, nullptr, evidence.interrupted},
      {hypervisor_culprit(), Cause::cpu, plain().queue, nullptr, evidence.stolen}};
  for (const ThreadEvidence::Rival& rival : evidence.rivals) {
    charges.push_back({culprit_by_key(rival.key, true), Cause::cpu,
                       rival.key == IDLE_TASK_KEY ? plain().idle_cpu : plain().queue, nullptr, rival.weight});
  }
  return charges;
}

std::vector<Charge> Blamer::for_listed(const Task& victim, const ListedWait& wait) {
  const LabelPtr words = wait.words().empty() ? unknown_label() : named_label(wait.words());
  if (wait.kind->cause == Cause::disk)
    return described(disks_.charges(victim, {.device = wait.device, .device_is_sure = true}), Cause::disk,
                     words);
  return sole(wait.root ? CulpritLabels::of(*wait.root, wait.certain)
                        : CulpritLabels::named(wait.end, nullptr, wait.certain),
              wait.kind->cause, words);
}

std::vector<Charge> Blamer::for_user_lock(const Task& victim, const Sleep& sleep) {
  if (sleep.user_lock == USER_LOCK_PRIVATE_MUTEX)
    return sole(culprit_by_key(victim.thread->key, true), Cause::lock, plain().mutex);
  if (sleep.user_lock == USER_LOCK_SHARED_MUTEX)
    return sole(CulpritLabels::unknown(), Cause::lock, plain().mutex);
  // A lock keeps the pid that it was taken under, even when it lives on in a child.
  const auto holder =
      sleep.file_lock_holder > 0 ? tasks_.by_tid(sleep.file_lock_holder, tick_ns_) : std::nullopt;
  return sole(
      holder ? CulpritLabels::of(holder->task, !holder->task.process->exited) : CulpritLabels::unknown(),
      Cause::lock, plain().file_lock);
}

std::vector<Charge> Blamer::for_disk(const Task& victim, const Sleep& sleep, const ListedWait* listed) {
  const bool sure = listed != nullptr && listed->kind->cause == Cause::disk && listed->device != 0;
  return disks_.charges(victim,
                        {sleep.words.subject, sure ? listed->device : sleep.disk, sure, sleep.moments});
}

std::vector<Charge> Blamer::for_sleep(const Task& victim, const Sleep& sleep, const ListedWait* listed) {
  using Subject = WaitWords::Subject;
  const Subject subject = sleep.words.subject;
  const auto words_or = [&](const LabelPtr& usual) {
    return subject != Subject::unknown ? sleep.words.words : usual;
  };
  const LabelPtr function = sleep.words.words ? sleep.words.words : unknown_label();
  const auto is = [&](time_kind asleep, time_kind blocked) {
    return sleep.kind == asleep || sleep.kind == blocked;
  };

  if (sleep.kind == TIME_SLEEP_USER_LOCK) return for_user_lock(victim, sleep);
  if (is(TIME_SLEEP_LOCK, TIME_BLOCKED_LOCK)) {
    return sole(culprit_by_key(tasks_.current_key(sleep.holder), sleep.holder_certain), Cause::lock,
                subject == Subject::frozen_file_system ? function : plain().kernel_lock);
  }
  if (subject == Subject::memory_high)
    return described(limits_ != nullptr ? limits_->for_memory_high(victim) : std::vector<Charge>(),
                     Cause::memory, function);
  const bool in_fault = is(TIME_SLEEP_FAULT, TIME_BLOCKED_FAULT);
  if (subject == Subject::reclaim || is(TIME_SLEEP_RECLAIM, TIME_BLOCKED_RECLAIM)) {
    return described(limits_ != nullptr ? limits_->for_reclaim(victim) : std::vector<Charge>(), Cause::memory,
                     words_or(plain().reclaim));
  }
  if (limits_ != nullptr && subject != Subject::elsewhere && (in_fault || subject == Subject::page_read)) {
    if (std::vector<Charge> shortage = limits_->for_thrashing(victim, in_fault); !shortage.empty())
      return described(std::move(shortage), Cause::memory, words_or(plain().fault));
  }
  const bool for_io = subject == Subject::unknown
                          ? (in_fault || is(TIME_SLEEP_IO, TIME_BLOCKED_IO)) && disks_.has_requests(victim)
                          : subject != Subject::elsewhere && subject != Subject::frozen_file_system;
  const LabelPtr words = in_fault            ? words_or(plain().fault)
                         : sleep.words.words ? function
                         : for_io            ? plain().io
                                             : function;
  return for_io ? described(for_disk(victim, sleep, listed), Cause::disk, words)
                : described({}, Cause::other, words);
}

std::vector<Charge> Blamer::blame(const Task& victim, const Stall& stall, const ThreadEvidence& evidence) {
  std::vector<Charge> all;
  const auto deal_out = [&](Value time_ns, Cause cause, const LabelPtr& wait, auto find_charges) {
    if (time_ns <= 0) return;
    for (Charge& charge : deal(time_ns, find_charges(), {CulpritLabels::unknown(), cause, wait}))
      all.push_back(std::move(charge));
  };
  const auto outright = [&](Value time_ns, const CulpritLabels& culprit, Cause cause, const LabelPtr& wait) {
    if (time_ns > 0) all.push_back({culprit, cause, wait, nullptr, 0, time_ns});
  };
  // Time on a CPU in reclaim or in a fault leaves no sample, and goes the way of one without a stack.
  const auto by_sleeps = [&](Value time_ns, Cause cause, std::initializer_list<time_kind> kinds) {
    deal_out(time_ns, cause, unknown_label(), [&] {
      std::vector<Charge> charges;
      for (const Sleep& sleep : evidence.sleeps) {
        if (std::find(kinds.begin(), kinds.end(), sleep.kind) != kinds.end())
          append_scaled(charges, for_sleep(victim, sleep, stall.listed), sleep.weight);
      }
      if (!charges.empty() || *kinds.begin() == TIME_SLEEP_USER_LOCK) return charges;
      return for_sleep(victim, {.kind = *kinds.begin(), .moments = UINT64_MAX}, stall.listed);
    });
  };

  deal_out(stall.queued_ns, Cause::cpu, plain().queue, [&] { return for_cpu(evidence); });
  outright(stall.interrupted_ns, interrupts_culprit(), Cause::cpu, plain().interrupts);
  outright(stall.stolen_ns, hypervisor_culprit(), Cause::cpu, plain().steal);
  deal_out(stall.throttled_ns, Cause::quota, plain().quota, [&] {
    std::vector<Charge> quota = limits_ != nullptr ? limits_->for_throttling(victim) : std::vector<Charge>();
    return quota.empty() ? sole(CulpritLabels::named({Culprit::Kind::cpu_max}), Cause::quota, plain().quota)
                         : described(std::move(quota), Cause::quota, plain().quota);
  });
  outright(stall.spinning_ns, CulpritLabels::unknown(), Cause::lock, plain().spinning);
  by_sleeps(stall.kernel_lock_ns, Cause::lock, {TIME_BLOCKED_LOCK, TIME_SLEEP_LOCK});
  by_sleeps(stall.user_lock_ns, Cause::lock, {TIME_SLEEP_USER_LOCK});
  by_sleeps(stall.reclaim_ns, Cause::memory, {TIME_BLOCKED_RECLAIM, TIME_SLEEP_RECLAIM});
  by_sleeps(stall.fault_ns, Cause::other, {TIME_BLOCKED_FAULT, TIME_SLEEP_FAULT});
  // The listing can show that what the hooks saw as any D state was a wait for a disk.
  by_sleeps(stall.io_ns + stall.other_ns, Cause::other,
            {stall.io_ns > stall.other_ns ? TIME_BLOCKED_IO : TIME_BLOCKED_OTHER, TIME_BLOCKED_IO,
             TIME_SLEEP_IO, TIME_BLOCKED_OTHER});
  deal_out(stall.async_io_ns, Cause::disk, plain().async_io,
           [&] { return described(disks_.charges(victim, {}), Cause::disk, plain().async_io); });
  deal_out(stall.listed_ns, Cause::other, unknown_label(), [&] { return for_listed(victim, *stall.listed); });
  return all;
}

}  // namespace kerntop
