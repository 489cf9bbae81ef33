#include "collectors/waits/blockers.hpp"

namespace kerntop {
namespace {

bool are_fellows(const Waiter& left, const Waiter& right) {
  return &left == &right ||
         (left.wait->lock && right.wait->lock && left.wait->lock->key == right.wait->lock->key);
}

// Of several that share a descriptor, the one that matters is in trouble itself, and is not the waiter's own
// process.
enum class Suspicion : uint8_t { own_process, well, halted_by_choice, stuck, halted };

Suspicion suspicion_of(const Blocker& blocker, const Waiter& waiter) {
  if (std::ranges::binary_search(blocker.holder->threads, waiter.key())) return Suspicion::own_process;
  // A shell's stopped job is not why it waits for another.
  if (blocker.holder->is_halted())
    return waiter.holding().only_if_holder_is_stuck ? Suspicion::halted_by_choice : Suspicion::halted;
  return blocker.wait != nullptr ? Suspicion::stuck : Suspicion::well;
}

}  // namespace

const Blockers::OldestStalls& Blockers::oldest_stalls(const Holder& holder) {
  const auto [entry, is_new] = stalls_.try_emplace(&holder);
  OldestStalls& oldest = entry->second;
  if (!is_new) return oldest;
  std::vector<Waiter*> stalls = holder.waiters;
  std::erase_if(stalls, [](const Waiter* each) { return !each->is_stalled(); });
  std::ranges::stable_sort(stalls, {}, &Waiter::since_ns);
  if (stalls.empty()) return oldest;
  const auto other =
      std::ranges::find_if(stalls, [&](Waiter* each) { return !are_fellows(*each, *stalls[0]); });
  return oldest = {stalls[0], other != stalls.end() ? *other : nullptr};
}

// Whether a holder's stall turns a wait that may well be meant into a stall too.
bool Blockers::is_sign_enough(const Waiter& stall, const Holder& holder, const Waiter& waiter) const {
  // Every program waits for a disk now and then.
  constexpr int64_t kStuckAfterNs = kSecond;
  const bool is_standby_thread =
      !holder.is_one_thread() && stall.wait->kind->may_be_by_design && stall.since_ns < waiter.since_ns;
  return tick_ns_ - stall.since_ns >= kStuckAfterNs && !is_standby_thread;
}

Blocker Blockers::within(Holder& holder, const Waiter& waiter) {
  Blocker blocker{&holder, nullptr, waiter.holding().certain && !waiter.has_woken};
  if (holder.is_halted()) return blocker;
  const OldestStalls& oldest = oldest_stalls(holder);
  Waiter* stall = oldest.first;
  // Within a process, fellow waiters explain nothing.
  if (stall != nullptr && !holder.is_one_thread() && are_fellows(*stall, waiter)) stall = oldest.second;
  if (stall == nullptr) return blocker;
  if (!waiter.is_stalled() && !is_sign_enough(*stall, holder, waiter)) return blocker;
  blocker.wait = stall;
  blocker.certain = blocker.certain && holder.is_one_thread();
  return blocker;
}

Blocker Blockers::of(const Waiter& waiter) {
  Blocker best;
  for (Holder* holder : waiter.sighting->holders) {
    const Blocker each = within(*holder, waiter);
    if (best.holder == nullptr || suspicion_of(each, waiter) > suspicion_of(best, waiter)) best = each;
  }
  // A waiter that is being handed its lock already stands as the owner.
  return best.holder != nullptr && best.holder->key == waiter.key() && waiter.has_woken ? Blocker() : best;
}

}  // namespace kerntop
