#pragma once

#include <functional>
#include <optional>

#include "model/culprit.hpp"
#include "model/wait_kinds.hpp"

namespace kerntop {

class Lookups;

// A wait on a channel is a stall only once the reader is seen to stand still.
enum class WaitFlow : uint8_t { none, awaits_reply, awaits_room };

// What a wait has turned out to be, once it was looked into.
struct WaitIdentity {
  const WaitKind* kind = &waits::nameless;
  std::string name;  // of the lock
  std::string phrase;
  std::string confirm;         // a read-only command that shows the same, if there is a better one than ps
  LabelPtr lock;               // if set, it is used in place of `name` and `confirm`
  bool is_open_ended = false;  // as in Wait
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

  // What only a look can tell of a socket.
  WaitFlow flow = WaitFlow::none;
  int64_t since_ns = 0;                // when the wait began, if the evidence says so
  int64_t patience_ns = 0;             // its flow has stopped only after this long
  int64_t longest_ns = 0;              // a longer sleep is one for work
  bool asked_before_sleeping = false;  // so one sleep that outlasts the patience needs no second look
  // The holder was asked for something, so that it is also a sign if it is at a full CPU, or if others wait
  // for the one who asked.
  bool is_request = false;
  bool only_for_others = false;  // too weak to be listed, but the chains of others may go through it
  // Whom the request went to, and when that last answered anybody, if it is known to answer often.
  uint64_t endpoint = 0;
  int64_t endpoint_answered_ns = 0;
};

// What a thread waits for. It stays the same until the thread wakes.
struct Wait {
  using Flow = WaitFlow;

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
  bool is_open_ended = false;  // the holder's name completes the phrase, as in "for an answer from"
  std::string function;        // the kernel function that waits, where the kind has no words
  bool in_fault = false;
  uint32_t device = 0;
  bool is_retried = false;  // the thread sleeps between tries, and may be caught awake
  bool for_work = false;    // it only looks like a stall
  Flow flow = Flow::none;
  bool progress_repeats = false;  // so an equal value is no proof that the peer has stood still
  // While nothing is owed, that stays so until the 32 bits at this address change.
  uint64_t tripwire = 0;
  // Called at each tick, and again once the look-ups that it asked for have been made. May be null.
  std::function<Holding(Lookups&)> look;
};

}  // namespace kerntop
