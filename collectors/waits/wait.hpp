#pragma once

#include <functional>
#include <optional>

#include "model/culprit.hpp"
#include "model/wait_kinds.hpp"

namespace kerntop {

class Lookups;

// What a wait has turned out to be, once it was looked into.
struct WaitIdentity {
  const WaitKind* kind = &waits::nameless;
  std::string name;  // of the lock
  std::string phrase;
  std::string confirm;  // a read-only command that shows the same, if there is a better one than ps
  LabelPtr lock;        // if set, it is used in place of `name` and `confirm`
};

// Who keeps a wait from ending, at one moment.
struct Holding {
  bool owed = true;  // otherwise nobody does, and the thread only waits for work
  // The addresses of the tasks that may be the one, the likeliest first.
  std::vector<uint64_t> tasks;
  bool by_process = false;  // each stands for its whole process
  bool certain = false;     // of whichever of them is chosen
  Culprit culprit;          // where it is no task
  uint64_t progress = 0;    // changes when a peer takes some of what it was sent
  bool in_doubt = false;    // that nothing is owed, so it is to be asked again
  // More that may be the one, by their pids or tids in the waiter's pid namespace.
  std::vector<int32_t> ids;
  // It may well be meant to last, and is a stall only if a holder is itself stuck, or all are stopped.
  bool only_if_holder_is_stuck = false;
  std::string condition;  // what is to be said of the holder or the culprit, such as "idle in a transaction"
  // The holder will go on only when its client says so, and the chain goes on to that client.
  bool holder_awaits_client = false;
  // What the program calls the two threads. The waiter's counts only if the wait's `object` is its alone.
  std::string holder_name;
  std::string waiter_name;
  // It replaces what the wait was recognised as, until a later look gives another.
  std::optional<WaitIdentity> identity;
};

// What a thread waits for. It stays the same until the thread wakes.
struct Wait {
  enum class Flow : uint8_t { none, awaits_reply, awaits_room };

  uint64_t object = 0;  // the same for all who wait for the same thing
  const WaitKind* kind = &waits::nameless;
  std::string type;  // the kind's, or that of a kernel lock
  // The lock's label or else, for recognise() to make one of, its name and address.
  LabelPtr lock;
  std::string name;
  uint64_t address = 0;
  std::string confirm;  // as in WaitIdentity
  // What follows "waits": either "for" a thing that is held, or "on" a channel with somebody at its other
  // end.
  std::string phrase;
  std::string function;  // the kernel function that waits, where the kind has no words
  bool in_fault = false;
  uint32_t device = 0;
  bool for_work = false;  // it only looks like a stall
  Flow flow = Flow::none;
  bool progress_repeats = false;  // so an equal value is no proof that the peer has stood still
  // While nothing is owed, that stays so until the 32 bits at this address change.
  uint64_t tripwire = 0;
  // Called at each tick, and again once the look-ups that it asked for have been made. May be null.
  std::function<Holding(Lookups&)> look;
};

}  // namespace kerntop
