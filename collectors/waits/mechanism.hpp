#pragma once

#include "collectors/waits/lookups.hpp"
#include "collectors/waits/sleeper.hpp"
#include "collectors/waits/wait_probe.hpp"

namespace kerntop {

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
  std::string symbol;       // a better name for the lock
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

// A mechanism recognises its own kind of wait, and checks each clue against the structure that it points to.
using Mechanism = std::optional<Wait>(Sleeper&);

Mechanism pthread_mutex_wait;
Mechanism percpu_rwsem_wait;
Mechanism kernel_lock_wait;
Mechanism file_lock_wait;
Mechanism vfork_wait;
Mechanism fuse_wait;
Mechanism pipe_wait;
Mechanism socket_wait;
Mechanism page_wait;
Mechanism journal_wait;
Mechanism disk_wait;

// That is a wait for work, which nobody owes.
bool reads_empty_pipe(Sleeper& sleeper);

// Tries them all. A thread in D state always has a wait, if only a nameless one.
std::optional<Wait> recognise(Sleeper& sleeper);

// What mechanisms have in common.

// A wait for `thing`, which goes by that name.
Wait named_wait(const KernelObject& thing, const WaitKind& kind, const std::string& name);
// The same for a wait on a peer.
Wait peer_wait(const KernelObject& thing, const WaitKind& kind, const std::string& name);
// The processes that have something open. Which of several should act on it is a guess.
Holding held_by(const std::vector<opener_record>& openers);
Wait wait_for_kernel_lock(Sleeper& sleeper, uint64_t address, uint32_t type);
// A wait for the daemon of a FUSE file system, if `super_block` is one.
std::optional<Wait> wait_for_fuse_daemon(Sleeper& sleeper, const KernelObject& super_block);
Wait wait_on_unix_socket(const KernelObject& sock, const KernelObject& peer, Wait::Flow flow);
Wait wait_on_tcp_socket(const KernelObject& sock, Wait::Flow flow);

// The one file that a thread polls, and whether it waits to write; null if there are several.
struct Polled {
  KernelObject file;
  bool to_write = false;
};
Polled polled_file(Sleeper& sleeper);

}  // namespace kerntop
