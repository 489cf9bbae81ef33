#include "collectors/tabs/blame/blamer.hpp"

#include "collectors/tasks/kernel_threads.hpp"

namespace kerntop {
namespace {

using Subject = WaitWords::Subject;

// The label of a kind of wait, or of a culprit that is no process, made once.
template <const WaitKind& kKind>
const LabelPtr& words_of() {
  static const LabelPtr label = wait_label(kKind);
  return label;
}

template <Culprit::Kind kKind>
const CulpritLabels& culprit_of() {
  static const CulpritLabels culprit = CulpritLabels::named({kKind});
  return culprit;
}

// Says of each charge what the victim waited for. Without any, the culprit is unknown.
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

// What the stack says that the wait is for, or else the usual words.
const LabelPtr& words_or(const WaitWords& stack, const LabelPtr& usual) {
  return stack.subject != Subject::unknown ? stack.words : usual;
}

std::optional<Limits::PageWait> page_wait_in(const ThreadEvidence::Sleep& sleep) {
  if (sleep.words.subject == Subject::elsewhere) return std::nullopt;
  if (sleep.words.subject == Subject::swap_in) return Limits::PageWait::swap_in;
  if (sleep.is_in_fault()) return Limits::PageWait::fault;
  return sleep.words.subject == Subject::page_read ? std::optional(Limits::PageWait::read) : std::nullopt;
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

Blamer::Charges Blamer::for_user_lock(const Victim& victim, const Sleep& sleep) {
  if (sleep.user_lock == USER_LOCK_PRIVATE_MUTEX)
    return sole(culprit_by_key(victim.task.thread->key, true), Cause::lock, words_of<waits::pthread_mutex>());
  if (sleep.user_lock == USER_LOCK_GIL)
    return sole(culprit_by_key(victim.task.thread->key, true), Cause::lock, words_of<waits::python_gil>());
  if (sleep.user_lock == USER_LOCK_SHARED_MUTEX)
    return sole(CulpritLabels::unknown(), Cause::lock, words_of<waits::pthread_mutex>());
  // A lock keeps the pid that it was taken under, even when it lives on in a child.
  const auto holder =
      sleep.file_lock_holder > 0 ? tasks_.by_tid(sleep.file_lock_holder, tick_ns_) : std::nullopt;
  return sole(
      holder ? CulpritLabels::of(holder->task, !holder->task.process->exited) : CulpritLabels::unknown(),
      Cause::lock, words_of<waits::flock>());
}

Blamer::Charges Blamer::for_kernel_lock(const Sleep& sleep) {
  const bool is_frozen = sleep.words.subject == Subject::frozen_file_system;
  return {{.culprit = culprit_by_key(tasks_.current_key(sleep.holder), sleep.holder_certain),
           .cause = Cause::lock,
           .wait = is_frozen ? sleep.words.words : words_of<waits::kernel_lock>(),
           .weight = 1,
           .lock_site = sleep.words.function}};
}

// Empty unless a shortage of memory explains the sleep.
Blamer::Charges Blamer::for_memory(const Victim& victim, const Sleep& sleep) {
  if (sleep.words.subject == Subject::memory_high)
    return described(limits_.for_memory_high(victim.task), Cause::memory, sleep.words.words);
  if (sleep.words.subject == Subject::reclaim || sleep.is_in_reclaim())
    return described(limits_.for_reclaim(victim.task), Cause::memory,
                     words_or(sleep.words, words_of<waits::reclaim>()));
  const std::optional<Limits::PageWait> page = page_wait_in(sleep);
  Charges shortage = page ? limits_.for_thrashing(victim.task, *page) : Charges();
  if (shortage.empty()) return {};
  return described(std::move(shortage), Cause::memory, words_or(sleep.words, words_of<waits::major_fault>()));
}

Blamer::Charges Blamer::for_disk_or_other(const Victim& victim, const Sleep& sleep) {
  const Subject subject = sleep.words.subject;
  // Where the stack does not tell, it was a disk if the kernel took it for I/O and the process had requests.
  const bool is_for_disk = subject == Subject::unknown
                               ? (sleep.is_in_fault() || sleep.is_in_io()) && disks_.has_requests(victim.task)
                               : subject != Subject::elsewhere && subject != Subject::frozen_file_system;
  LabelPtr words =
      sleep.is_in_fault() ? words_or(sleep.words, words_of<waits::major_fault>()) : sleep.words.words;
  if (!is_for_disk) return described({}, Cause::other, words ? words : unknown_label());

  DiskShares::Wait wait{subject, sleep.disk, false, sleep.moments};
  const ListedWait* listed = victim.stall.listed;
  if (listed != nullptr && listed->kind->cause == Cause::disk && listed->device != 0) {
    wait.device = listed->device;
    wait.device_is_sure = true;
  }
  return described(disks_.charges(victim.task, wait), Cause::disk,
                   words ? words : words_of<waits::block_io>());
}

Blamer::Charges Blamer::for_sample(const Victim& victim, const Sleep& sleep) {
  if (sleep.kind == TIME_SLEEP_USER_LOCK) return for_user_lock(victim, sleep);
  if (sleep.is_on_kernel_lock()) return for_kernel_lock(sleep);
  Charges memory = for_memory(victim, sleep);
  return !memory.empty() ? memory : for_disk_or_other(victim, sleep);
}

// Time on a CPU in reclaim or in a fault leaves no sample. It goes the way of a sleep of the first kind that
// has no stack.
Blamer::Charges Blamer::for_samples(const Victim& victim, std::initializer_list<time_kind> kinds) {
  Charges charges;
  for (const Sleep& sleep : victim.evidence.sleeps) {
    if (std::ranges::find(kinds, sleep.kind) != kinds.end())
      append_scaled(charges, for_sample(victim, sleep), sleep.weight);
  }
  if (!charges.empty()) return charges;
  const time_kind kind = *kinds.begin();
  // Nothing says which kind of user lock it was.
  if (kind == TIME_SLEEP_USER_LOCK) return described({}, Cause::lock, unknown_label());
  return for_sample(victim, {.kind = kind, .moments = UINT64_MAX});
}

Blamer::Charges Blamer::for_run_queue(const Victim& victim) {
  const ThreadEvidence& evidence = victim.evidence;
  Charges charges;
  const auto add = [&](const CulpritLabels& culprit, const LabelPtr& wait, double weight) {
    if (weight > 0) charges.push_back({culprit, Cause::cpu, wait, nullptr, weight});
  };
  const LabelPtr& queue = words_of<waits::run_queue>();
  add(culprit_of<Culprit::Kind::interrupts>(), queue, evidence.interrupted);
  add(culprit_of<Culprit::Kind::hypervisor>(), queue, evidence.stolen);
  for (const ThreadEvidence::Rival& rival : evidence.rivals)
    add(culprit_by_key(rival.key, true), rival.key == IDLE_TASK_KEY ? words_of<waits::idle_cpu>() : queue,
        rival.weight);
  return !charges.empty() ? charges : described({}, Cause::cpu, queue);
}

Blamer::Charges Blamer::for_quota(const Victim& victim) {
  Charges quota = limits_.for_throttling(victim.task);
  if (quota.empty()) quota.push_back({.culprit = culprit_of<Culprit::Kind::cpu_max>(), .weight = 1});
  return described(std::move(quota), Cause::quota, words_of<waits::quota>());
}

Blamer::Charges Blamer::for_kernel_locks(const Victim& victim) {
  return for_samples(victim, {TIME_BLOCKED_LOCK, TIME_SLEEP_LOCK});
}

Blamer::Charges Blamer::for_user_locks(const Victim& victim) {
  return for_samples(victim, {TIME_SLEEP_USER_LOCK});
}

Blamer::Charges Blamer::for_reclaim(const Victim& victim) {
  return for_samples(victim, {TIME_BLOCKED_RECLAIM, TIME_SLEEP_RECLAIM});
}

Blamer::Charges Blamer::for_faults(const Victim& victim) {
  return for_samples(victim, {TIME_BLOCKED_FAULT, TIME_SLEEP_FAULT});
}

// I/O and the rest go together, since the listing can show that what the hooks saw as any D state was I/O.
Blamer::Charges Blamer::for_other_sleeps(const Victim& victim) {
  const time_kind larger = victim.stall.io_ns > victim.stall.other_ns ? TIME_BLOCKED_IO : TIME_BLOCKED_OTHER;
  return for_samples(victim, {larger, TIME_BLOCKED_IO, TIME_SLEEP_IO, TIME_BLOCKED_OTHER});
}

Blamer::Charges Blamer::for_async_io(const Victim& victim) {
  return described(disks_.charges(victim.task, {}), Cause::disk, words_of<waits::async_io>());
}

Blamer::Charges Blamer::for_listed_wait(const Victim& victim) {
  const ListedWait& wait = *victim.stall.listed;
  const LabelPtr words = wait.words().empty() ? unknown_label() : named_label(wait.words());
  if (wait.kind->cause == Cause::disk)
    return described(disks_.charges(victim.task, {.device = wait.device, .device_is_sure = true}),
                     Cause::disk, words);
  Charges root = sole(wait.root ? CulpritLabels::of(*wait.root, wait.certain)
                                : CulpritLabels::named(wait.end, nullptr, wait.certain),
                      wait.kind->cause, words);
  const auto sample = std::ranges::find_if(victim.evidence.sleeps, &Sleep::is_on_kernel_lock);
  if (sample != victim.evidence.sleeps.end()) root[0].lock_site = sample->words.function;
  return root;
}

// Empty if the culprit works for itself, or for nobody who can be found.
Blamer::Charges Blamer::employers(const Victim& victim, const Charge& charge) {
  const Label& culprit = *charge.culprit.label;
  const Employer employer = employer_of(culprit);
  if (employer == Employer::memory_users) return limits_.machine().takers(victim.task);
  // For a disk, its requests have been dealt out already as far as they can be.
  if (employer == Employer::itself || charge.cause == Cause::disk) return {};
  if (charge.cause == Cause::cpu) return disks_.served_by(culprit);
  // It holds a lock while it waits for its disk, so the wait is that of those who keep the disk busy.
  const ListedWait* listed = victim.stall.listed;
  const bool is_root = listed != nullptr && listed->root && listed->root->process->pid == culprit.pid;
  const uint32_t device = is_root && listed->device != 0 ? listed->device : disks_.device_served_by(culprit);
  if (device == 0) return {};
  Charges users = disks_.charges(victim.task, {Subject::shared_write, device, true});
  std::erase_if(users, [](const Charge& each) { return !is_named(*each.culprit.label); });
  return users;
}

Blamer::Charges Blamer::with_employers(const Victim& victim, Charges charges) {
  Charges passed_on;
  for (Charge& charge : charges) {
    Charges found = employers(victim, charge);
    if (found.empty()) continue;
    for (Charge& each : found) {
      each.lock_site = charge.lock_site;
      if (charge.device) each.device = charge.device;
    }
    append_scaled(passed_on, described(std::move(found), charge.cause, charge.wait),
                  std::exchange(charge.weight, 0));
  }
  charges.insert(charges.end(), passed_on.begin(), passed_on.end());
  return charges;
}

std::vector<Charge> Blamer::blame(const Victim& victim) {
  Charges all;
  const auto share_out = [&](Value time_ns, Charges (Blamer::*weigh)(const Victim&)) {
    if (time_ns <= 0) return;
    const Charge unexplained{CulpritLabels::unknown(), Cause::other, unknown_label()};
    for (Charge& charge : deal(time_ns, with_employers(victim, (this->*weigh)(victim)), unexplained))
      all.push_back(std::move(charge));
  };
  const auto give = [&](Value time_ns, const CulpritLabels& culprit, Cause cause, const LabelPtr& wait) {
    if (time_ns > 0) all.push_back({.culprit = culprit, .cause = cause, .wait = wait, .caused_ns = time_ns});
  };

  const Stall& stall = victim.stall;
  give(stall.interrupted_ns, culprit_of<Culprit::Kind::interrupts>(), Cause::cpu,
       words_of<waits::interrupts>());
  give(stall.stolen_ns, culprit_of<Culprit::Kind::hypervisor>(), Cause::cpu, words_of<waits::steal>());
  give(stall.spinning_ns, CulpritLabels::unknown(), Cause::lock, words_of<waits::spinning>());
  share_out(stall.queued_ns, &Blamer::for_run_queue);
  share_out(stall.throttled_ns, &Blamer::for_quota);
  share_out(stall.kernel_lock_ns, &Blamer::for_kernel_locks);
  share_out(stall.user_lock_ns, &Blamer::for_user_locks);
  share_out(stall.reclaim_ns, &Blamer::for_reclaim);
  share_out(stall.fault_ns, &Blamer::for_faults);
  share_out(stall.io_ns + stall.other_ns, &Blamer::for_other_sleeps);
  share_out(stall.async_io_ns, &Blamer::for_async_io);
  share_out(stall.listed_ns, &Blamer::for_listed_wait);
  return all;
}

}  // namespace kerntop
