#pragma once

#include "collectors/waits/blockers.hpp"

namespace kerntop {

// Decides which of a survey's waits are stalls. Most are so by their own evidence. The others look just like
// waits that are meant, and need a second sign.
class WaitJudge {
 public:
  WaitJudge(const ChainTools& tools, int64_t tick_ns, Blockers& blockers)
      : tools_(tools), tick_ns_(tick_ns), blockers_(blockers) {}

  // Sets each one's `standing` and `since_ns`.
  void judge(std::deque<Waiter>& waiters);

 private:
  Waiter::Standing by_own_evidence(Waiter& waiter);
  void note_nothing_owed(const Waiter& waiter);
  bool flow_has_stopped(Waiter& waiter);
  bool has_second_sign(Waiter& waiter);
  [[nodiscard]] bool is_behind_full_cpu(const Waiter& waiter) const;
  // Others who certainly wait for a thread are a second sign for its request.
  void pass_on(const Waiter& waiter);
  void declare_stalled(Waiter& waiter);
  // A stall may be the second sign for those who wait for its thread.
  void spread();
  // Of a crowd of long polls to one server, some are watched for all, and the others cost nothing until they
  // wake.
  void set_crowds_aside(const std::deque<Waiter>& waiters);

  ChainTools tools_;
  int64_t tick_ns_;
  Blockers& blockers_;
  std::deque<Holder*> newly_stuck_;
  std::unordered_set<const Holder*> queued_;  // those in `newly_stuck_`
};

}  // namespace kerntop
