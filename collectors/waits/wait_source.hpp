#pragma once

#include <span>

#include "base/flat_map.hpp"
#include "bpf/waits/stuck.h"
#include "collectors/userspace/user_space.hpp"

namespace kerntop {

// Where the kernel keeps a member of a structure. A structure itself has only a size, and a constant of an
// enumeration has its value for an offset.
struct Member {
  uint32_t offset = 0;
  uint32_t size = 0;
};

// All that the search for waits and their holders learns of the machine. BPF programs answer for the running
// kernel, and a capture answers in tests. No call blocks for long, and each answer is of bounded size.
class WaitSource {
 public:
  struct Question {
    uint64_t key = 0;
    int32_t tid = 0;
    wish wanted = WISH_IF_WAITING;
  };

  // A socket that is connecting, cannot send, or has had no answer.
  struct SuspectSocket {
    uint64_t task = 0;  // one that has it open
    uint64_t file = 0;
    int32_t global_pid = 0;
  };

  WaitSource() = default;
  WaitSource(const WaitSource&) = delete;
  WaitSource& operator=(const WaitSource&) = delete;
  virtual ~WaitSource() = default;

  // By the hash of a name such as "file.f_inode", "file" or "PG_locked".
  virtual const FlatMap<Member>& members() = 0;
  // Adds the members from modules that have been loaded since.
  virtual void notice_modules() = 0;
  // How far apart two addresses in the kernel's mapping of all RAM can be.
  virtual uint64_t memory_span() = 0;
  // Why some waits cannot be seen just now, or empty.
  virtual std::string caveat() { return {}; }

  // Up to PEEK_BYTES of the kernel's memory, valid until the next call; empty if they cannot be read.
  virtual std::string_view peek(uint64_t address, size_t size) = 0;
  // Replaces each address with the word there, or with 0.
  virtual void gather(std::span<uint64_t> addresses) = 0;
  virtual lock_identity identify(uint64_t waiter, uint64_t lock, uint32_t type) = 0;

  // It may describe a few that were not asked for.
  virtual std::vector<thread_record> threads(std::span<const Question> questions) = 0;
  // The keys of threads that wake again and again within one wait, so that no long sleep gives them away.
  virtual std::vector<uint64_t> retrying_threads() = 0;
  // What such a thread keeps asking for, as of the last call to that; or null.
  virtual const refusal* refusal_of(uint64_t key) = 0;
  // Walks over every descriptor on the machine. It takes up to MOST_WANTED_FILES keys.
  virtual std::vector<opener_record> openers(std::span<const uint64_t> wanted) = 0;

  // From a sweep that may be some seconds old. It is called once a tick.
  virtual std::vector<SuspectSocket> suspect_sockets() { return {}; }

  // As UserSpace answers them.
  virtual std::vector<std::optional<UserSpace::Words>> words(std::span<const UserSpace::Place> places) = 0;
  virtual std::vector<std::string> variables(std::span<const UserSpace::Place> places) = 0;
};

}  // namespace kerntop
