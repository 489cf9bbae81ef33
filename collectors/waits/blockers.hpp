#pragma once

#include "collectors/waits/wait_survey.hpp"

namespace kerntop {

// The next step of a chain: whom a waiter waits for, and which wait of theirs is in the way.
struct Blocker {
  Holder* holder = nullptr;
  Waiter* wait = nullptr;  // null if the holder ends the chain
  bool certain = false;
  // Where it has no such wait: the request that its one thread waits on, and that is no stall so far.
  Waiter* request = nullptr;
};

// Chooses among the holders that a look has named, and among the waits of a holder's threads.
class Blockers {
 public:
  explicit Blockers(int64_t tick_ns) : tick_ns_(tick_ns) {}

  Blocker of(const Waiter& waiter);
  // Another of its waits has turned out to be a stall.
  void reconsider(const Holder& holder) { stalls_.erase(&holder); }

 private:
  // A holder's oldest stall, and its oldest for another lock than that one's.
  struct OldestStalls {
    Waiter* first = nullptr;
    Waiter* second = nullptr;
  };

  Blocker within(Holder& holder, const Waiter& waiter);
  Waiter* any_stall(const Holder& holder, const Waiter& waiter);
  const OldestStalls& oldest_stalls(const Holder& holder);
  [[nodiscard]] bool is_sign_enough(const Waiter& stall, const Holder& holder, const Waiter& waiter) const;

  int64_t tick_ns_;
  std::unordered_map<const Holder*, OldestStalls> stalls_;
};

}  // namespace kerntop
