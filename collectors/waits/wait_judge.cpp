#include "collectors/waits/wait_judge.hpp"

namespace kerntop {
namespace {

bool all_halted(const std::vector<Holder*>& holders) {
  return !holders.empty() && std::ranges::all_of(holders, &Holder::is_halted);
}

AnswerWatch::Request request_of(const Waiter& waiter) {
  return {waiter.holding().endpoint, waiter.holding().since_ns, waiter.holding().endpoint_answered_ns};
}

WaitFlow flow_of(const Waiter& waiter) {
  return waiter.holding().flow != WaitFlow::none ? waiter.holding().flow : waiter.wait->flow;
}

int64_t beginning_of(const Waiter& waiter) {
  if (waiter.holding().since_ns != 0) return waiter.holding().since_ns;
  if (waiter.polled != nullptr) return waiter.polled->since_ns;
  const auto asleep_ns = static_cast<int64_t>(waiter.thread->record.since_ns);
  // Another thread may have sent the request long after this one began to wait for replies.
  return flow_of(waiter) != WaitFlow::none ? std::max(asleep_ns, waiter.thread->content_ns) : asleep_ns;
}

}  // namespace

void WaitJudge::note_nothing_owed(const Waiter& waiter) {
  if (!waiter.sighting->settled || waiter.holding().in_doubt) return;
  tools_.flows.note_drained(waiter.wait->object);
  if (waiter.polled != nullptr) {
    waiter.polled->since_ns = tick_ns_;
    waiter.polled->found_age_ns = -1;
    return;
  }
  waiter.thread->content_ns = tick_ns_;
  waiter.thread->found_age_ns = -1;
  if (waiter.wait->tripwire != 0 && waiter.thread->watched && !waiter.has_woken)
    tools_.tracker.set_aside(waiter.key, waiter.sighting->tripwire_value);
}

bool WaitJudge::flow_has_stopped(Waiter& waiter) {
  const Wait& wait = *waiter.wait;
  const FlowWatch::Verdict verdict = tools_.flows.judge(
      {wait.object, waiter.holding().progress, flow_of(waiter) == WaitFlow::awaits_room, waiter.since_ns},
      tick_ns_);
  if (!verdict.has_stopped) return false;
  // One that polls with a time-out has waited since the peer stood still, however often it woke.
  const bool stillness_is_proved = !wait.progress_repeats || all_halted(waiter.sighting->holders);
  waiter.since_ns =
      stillness_is_proved ? verdict.still_since_ns : std::max(waiter.since_ns, verdict.still_since_ns);
  return tick_ns_ - waiter.since_ns >= std::max<int64_t>(STUCK_AFTER_NS, waiter.holding().patience_ns);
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
  const Holding& holding = waiter.holding();
  waiter.since_ns = waiter.began_ns = beginning_of(waiter);
  if (holding.longest_ns != 0 && tick_ns_ - waiter.since_ns > holding.longest_ns) return idle;
  if (holding.endpoint != 0 && tools_.answers.has_stopped(request_of(waiter))) {
    waiter.has_fallen_silent = true;
    return stalled;
  }
  if (holding.only_if_holder_is_stuck) return needs_sign;
  if (flow_of(waiter) == WaitFlow::none || flow_has_stopped(waiter)) return stalled;
  return holding.asked_before_sleeping && tick_ns_ - waiter.since_ns >= holding.patience_ns ? stalled
                                                                                            : needs_sign;
}

bool WaitJudge::is_behind_full_cpu(const Waiter& waiter) const {
  // A request that was read waits for the CPU only if the work began with it, and nobody else is served.
  constexpr int64_t kLatestStartNs = 2 * kSecond;
  const bool was_read = waiter.holding().only_if_holder_is_stuck;
  if (!waiter.holding().is_request || (was_read && tools_.answers.is_passed_over(request_of(waiter))))
    return false;
  return std::ranges::any_of(waiter.sighting->holders, [&](const Holder* holder) {
    return holder->busy_key != 0 && holder->busy_key != waiter.key &&
           (!was_read ||
            (holder->load.only_computes && holder->load.at_ease_ns < waiter.since_ns + kLatestStartNs));
  });
}

bool WaitJudge::has_second_sign(Waiter& waiter) {
  if (tick_ns_ - waiter.since_ns < static_cast<int64_t>(STUCK_AFTER_NS) && !waiter.holding().only_for_others)
    return false;
  if (all_halted(waiter.sighting->holders) || is_behind_full_cpu(waiter)) return true;
  if (!waiter.holding().only_if_holder_is_stuck && !waiter.holding().is_request) return false;
  const Waiter* cause = blockers_.of(waiter).wait;
  if (cause == nullptr) return false;
  // Until its holder got stuck, all was well. A wait that has no date of its own takes that one.
  if (waiter.holding().only_for_others) waiter.since_ns = waiter.began_ns = cause->began_ns;
  waiter.since_ns = std::max(waiter.since_ns, cause->since_ns);
  return true;
}

void WaitJudge::pass_on(const Waiter& waiter) {
  for (Blocker next = blockers_.of(waiter); next.certain && next.request != nullptr;
       next = blockers_.of(*next.request)) {
    if (tick_ns_ - next.request->since_ns < static_cast<int64_t>(STUCK_AFTER_NS)) return;
    declare_stalled(*next.request);
  }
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

void WaitJudge::set_crowds_aside(const std::deque<Waiter>& waiters) {
  constexpr size_t kMostWatched = 64;
  constexpr int64_t kLongPollNs = 5 * kSecond;
  FlatMap<size_t> counts;
  for (const Waiter& waiter : waiters) {
    const bool is_long_poll = waiter.standing == Waiter::Standing::needs_sign &&
                              waiter.wait->kind == &waits::answer &&
                              tick_ns_ - waiter.since_ns >= kLongPollNs;
    if (!is_long_poll || waiter.thread == nullptr || !waiter.thread->watched) continue;
    if (++counts[hash_text(waiter.wait->lock->name)] > kMostWatched)
      tools_.tracker.set_aside(waiter.key, waiter.sighting->tripwire_value);
  }
}

void WaitJudge::judge(std::deque<Waiter>& waiters) {
  for (Waiter& waiter : waiters) waiter.standing = by_own_evidence(waiter);
  for (Waiter& waiter : waiters) {
    if (waiter.standing == Waiter::Standing::needs_sign && has_second_sign(waiter)) declare_stalled(waiter);
  }
  spread();
  for (const Waiter& waiter : waiters) {
    if (waiter.is_stalled()) pass_on(waiter);
  }
  set_crowds_aside(waiters);
}

}  // namespace kerntop
