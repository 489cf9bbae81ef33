#include "collectors/waits/wait_judge.hpp"

namespace kerntop {
namespace {

bool all_halted(const std::vector<Holder*>& holders) {
  return !holders.empty() && std::ranges::all_of(holders, &Holder::is_halted);
}

}  // namespace

void WaitJudge::note_nothing_owed(const Waiter& waiter) {
  if (!waiter.sighting->settled || waiter.holding().in_doubt) return;
  waiter.thread->content_ns = tick_ns_;
  waiter.thread->found_age_ns = -1;
  tools_.flows.note_drained(waiter.wait->object);
  if (waiter.wait->tripwire != 0 && waiter.thread->watched && !waiter.has_woken)
    tools_.tracker.set_aside(waiter.key(), waiter.sighting->tripwire_value);
}

bool WaitJudge::flow_has_stopped(Waiter& waiter) {
  const Wait& wait = *waiter.wait;
  // Another thread may have sent the request long after this one began to wait for replies.
  waiter.since_ns = std::max(waiter.since_ns, waiter.thread->content_ns);
  const FlowWatch::Verdict verdict = tools_.flows.judge(
      {wait.object, waiter.holding().progress, wait.flow == Wait::Flow::awaits_room, waiter.since_ns},
      tick_ns_);
  if (!verdict.has_stopped) return false;
  // One that polls with a time-out has waited since the peer stood still, however often it woke.
  const bool stillness_is_proved = !wait.progress_repeats || all_halted(waiter.sighting->holders);
  waiter.since_ns =
      stillness_is_proved ? verdict.still_since_ns : std::max(waiter.since_ns, verdict.still_since_ns);
  return tick_ns_ - waiter.since_ns >= static_cast<int64_t>(STUCK_AFTER_NS);
}

Waiter::Standing WaitJudge::by_own_evidence(Waiter& waiter) {
  using enum Waiter::Standing;
  if (waiter.wait->for_work) return idle;
  if (!waiter.holding().owed) {
    note_nothing_owed(waiter);
    return idle;
  }
  // A waiter for a kernel lock is woken to try again, and the hooks know that it has not got it yet.
  if (waiter.has_woken && waiter.thread->record.lock == 0) return idle;
  waiter.since_ns = static_cast<int64_t>(waiter.thread->record.since_ns);
  if (waiter.holding().only_if_holder_is_stuck) return needs_sign;
  return waiter.wait->flow == Wait::Flow::none || flow_has_stopped(waiter) ? stalled : needs_sign;
}

bool WaitJudge::has_second_sign(Waiter& waiter) {
  if (tick_ns_ - waiter.since_ns < static_cast<int64_t>(STUCK_AFTER_NS)) return false;
  if (all_halted(waiter.sighting->holders)) return true;
  if (!waiter.holding().only_if_holder_is_stuck) return false;
  const Waiter* cause = blockers_.of(waiter).wait;
  // Until its holder got stuck, all was well.
  if (cause != nullptr) waiter.since_ns = std::max(waiter.since_ns, cause->since_ns);
  return cause != nullptr;
}

void WaitJudge::declare_stalled(Waiter& waiter) {
  waiter.standing = Waiter::Standing::stalled;
  for (Holder* holder : waiter.part_of) {
    blockers_.reconsider(*holder);
    if (queued_.insert(holder).second) newly_stuck_.push_back(holder);
  }
}

void WaitJudge::spread() {
  for (; !newly_stuck_.empty(); newly_stuck_.pop_front()) {
    const Holder& holder = *newly_stuck_.front();
    queued_.erase(&holder);
    for (const Sighting* sighting : holder.sightings) {
      for (Waiter* waiter : sighting->waiters) {
        if (waiter->standing == Waiter::Standing::needs_sign && has_second_sign(*waiter))
          declare_stalled(*waiter);
      }
    }
  }
}

void WaitJudge::judge(std::deque<Waiter>& waiters) {
  for (Waiter& waiter : waiters) waiter.standing = by_own_evidence(waiter);
  for (Waiter& waiter : waiters) {
    if (waiter.standing == Waiter::Standing::needs_sign && has_second_sign(waiter)) declare_stalled(waiter);
  }
  spread();
}

}  // namespace kerntop
