#pragma once

#include <fmt/core.h>

#include "base/bytes.hpp"
#include "collectors/waits/lookups.hpp"
#include "collectors/waits/sleeper.hpp"
#include "collectors/waits/wait.hpp"

namespace kerntop {

// A mechanism recognises its own kind of wait, and checks each clue against the structure that it points to.
using Mechanism = std::optional<Wait>(Sleeper&);

#define WAIT_MECHANISM(function, sleeps, types) Mechanism function;
#include "collectors/waits/mechanisms.def"
#undef WAIT_MECHANISM

// The classes of sleep that some mechanism is shown, and the kernel's types that some mechanism reads.
uint32_t sleeps_of_interest();
std::string types_of_interest();

// Tries them all. A thread in D state always has a wait, if only a nameless one.
std::optional<Wait> recognise(Sleeper& sleeper);

// What mechanisms have in common.

// A wait for `thing`, which goes by that name.
Wait named_wait(const KernelObject& thing, const WaitKind& kind, const std::string& name);
// The same for a wait on a peer.
Wait peer_wait(const KernelObject& thing, const WaitKind& kind, const std::string& name);
// The processes that have something open. Which of several should act on it is a guess.
Holding held_by(const std::vector<opener_record>& openers);
// The label of a lock, with a command that shows the same if there is one.
LabelPtr with_confirmation(const LabelPtr& lock, const std::string& command);
Wait wait_on_full_pipe(const KernelObject& file, const WaitKind& kind);
Wait wait_for_kernel_lock(Sleeper& sleeper, uint64_t address, uint32_t type);
// A wait for the daemon of a FUSE file system, if `super_block` is one.
std::optional<Wait> wait_for_fuse_daemon(Sleeper& sleeper, const KernelObject& super_block);
// The same for the server of an NFS mount.
std::optional<Wait> wait_for_nfs_server(Sleeper& sleeper, const KernelObject& super_block);

// The one file that a thread polls, and whether it waits to write; null if there are several.
struct Polled {
  KernelObject file;
  bool to_write = false;
};
Polled polled_file(Sleeper& sleeper);

}  // namespace kerntop
