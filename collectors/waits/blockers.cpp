#include "collectors/waits/blockers.hpp"

namespace kerntop {
namespace {

bool are_fellows(const Waiter& left, const Waiter& right) {
  return &left == &right ||
         (left.wait->lock && right.wait->lock && left.wait->lock->key == right.wait->lock->key);
}

// Of several that share a descriptor, the one that matters is in trouble itself, and is not the waiter's own
// process.
enum class Suspicion : uint8_t { own_process, well, halted_by_choice, busy, stuck, halted };

Suspicion suspicion_of(const Blocker& blocker, const Waiter& waiter) {
  if (std::ranges::binary_search(blocker.holder->threads, waiter.key)) return Suspicion::own_process;
  // A shell's stopped job is not why it waits for another.
  if (blocker.holder->is_halted())
    return waiter.holding().only_if_holder_is_stuck ? Suspicion::halted_by_choice : Suspicion::halted;
  if (blocker.wait != nullptr) return Suspicion::stuck;
  return blocker.holder->busy_key != 0 ? Suspicion::busy : Suspicion::well;
}

// The wait into which a request has led its holder: the one that began just after it was sent.
Waiter* wait_that_followed(const Holder& holder, const Waiter& request) {
  // A wait that is dated by the thread's sleep is dated late.
  constexpr int64_t kEarliestNs = -20 * kMillisecond;
  constexpr int64_t kLatestNs = kSecond;
  constexpr size_t kMostCompared = 1024;
  Waiter* nearest = nullptr;
  int64_t nearest_ns = kLatestNs;
  for (Waiter* each : std::span(holder.waiters).first(std::min(holder.waiters.size(), kMostCompared))) {
    const int64_t delay_ns = each->began_ns - request.began_ns;
    const bool is_dated =
        each->is_stalled() || (each->standing == Waiter::Standing::needs_sign && each->holding().is_request);
    if (!is_dated || each->is_for_client || are_fellows(*each, request) || delay_ns < kEarliestNs ||
        std::abs(delay_ns) >= nearest_ns)
      continue;
    nearest = each;
    nearest_ns = std::abs(delay_ns);
  }
  return nearest;
}

// The only request that a holder of one thread waits on, or null.
Waiter* sole_request_of(const Holder& holder) {
  const auto is_open = [](const Waiter* each) {
    return each->standing == Waiter::Standing::needs_sign && each->holding().is_request;
  };
  const bool has_one =
      holder.is_one_thread() && holder.busy_key == 0 && std::ranges::count_if(holder.waiters, is_open) == 1;
  return has_one ? *std::ranges::find_if(holder.waiters, is_open) : nullptr;
}

}  // namespace

const Blockers::OldestStalls& Blockers::oldest_stalls(const Holder& holder) {
  const auto [entry, is_new] = stalls_.try_emplace(&holder);
  OldestStalls& oldest = entry->second;
  if (!is_new) return oldest;
  std::vector<Waiter*> stalls = holder.waiters;
  std::erase_if(stalls, [](const Waiter* each) { return !each->is_stalled(); });
  // A thread that is blocked explains more than a socket among others.
  std::ranges::stable_sort(stalls, {}, [](const Waiter* each) {
    return std::tuple(each->polled != nullptr, !each->is_for_client, each->since_ns);
  });
  if (stalls.empty()) return oldest;
  const auto other =
      std::ranges::find_if(stalls, [&](Waiter* each) { return !are_fellows(*each, *stalls[0]); });
  return oldest = {stalls[0], other != stalls.end() ? *other : nullptr};
}

// Whether a holder's stall turns a wait that may well be meant into a stall too.
bool Blockers::is_sign_enough(const Waiter& stall, const Holder& holder, const Waiter& waiter) const {
  // Every program waits for a disk now and then.
  constexpr int64_t kStuckAfterNs = kSecond;
  // An event loop that has more requests out than this may have the one that matters among those not looked
  // at.
  constexpr size_t kFewRequests = 16;
  const bool is_standby_thread =
      !holder.is_one_thread() && stall.wait->kind->may_be_by_design && stall.since_ns < waiter.since_ns;
  // An event loop goes on with other work, so its trouble with one socket need not be this waiter's.
  const bool is_unrelated = stall.polled != nullptr && waiter.holding().since_ns != 0 &&
                            !stall.holding().only_for_others && holder.waiters.size() <= kFewRequests;
  return tick_ns_ - stall.since_ns >= kStuckAfterNs && !is_standby_thread && !is_unrelated &&
         !stall.is_for_client;
}

Waiter* Blockers::any_stall(const Holder& holder, const Waiter& waiter) {
  const OldestStalls& oldest = oldest_stalls(holder);
  Waiter* stall = oldest.first;
  // Within a process, fellow waiters explain nothing.
  if (stall != nullptr && !holder.is_one_thread() && are_fellows(*stall, waiter)) stall = oldest.second;
  return stall != nullptr && (waiter.is_stalled() || is_sign_enough(*stall, holder, waiter)) ? stall
                                                                                             : nullptr;
}

Blocker Blockers::within(Holder& holder, const Waiter& waiter) {
  Blocker blocker{&holder, nullptr, waiter.holding().certain && !waiter.has_woken};
  if (holder.is_halted()) return blocker;
  blocker.wait = any_stall(holder, waiter);
  if (blocker.wait != nullptr && blocker.wait->polled == nullptr && holder.is_one_thread()) return blocker;
  Waiter* followed = waiter.holding().is_request ? wait_that_followed(holder, waiter) : nullptr;
  // A request that was passed on to a server that is well, as a long poll is, has led to no stall.
  if (followed != nullptr && (followed->is_stalled() || !waiter.is_stalled()))
    blocker.wait = followed->is_stalled() ? followed : nullptr;
  if (blocker.wait == nullptr) {
    blocker.request = sole_request_of(holder);
    return blocker;
  }
  const bool is_bound_to_it = blocker.wait == followed || blocker.wait->is_for_client;
  blocker.certain = blocker.certain && holder.is_one_thread() && is_bound_to_it;
  return blocker;
}

Blocker Blockers::of(const Waiter& waiter) {
  Blocker best;
  for (Holder* holder : waiter.sighting->holders) {
    const Blocker each = within(*holder, waiter);
    if (best.holder == nullptr || suspicion_of(each, waiter) > suspicion_of(best, waiter)) best = each;
  }
  // A waiter that is being handed its lock already stands as the owner.
  return best.holder != nullptr && best.holder->key == waiter.key && waiter.has_woken ? Blocker() : best;
}

}  // namespace kerntop
