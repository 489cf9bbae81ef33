#pragma once

#include <span>

#include "bpf/waits/stuck.h"
#include "collectors/loading/bpf_object.hpp"

struct stuck_bpf;

namespace kerntop {

class Kernel;

// The BPF programs that look into waits.
class WaitPrograms {
 public:
  struct Question {
    uint64_t key = 0;
    int32_t tid = 0;
    wish wanted = WISH_IF_WAITING;
  };

  explicit WaitPrograms(Kernel& kernel);
  WaitPrograms(const WaitPrograms&) = delete;
  WaitPrograms& operator=(const WaitPrograms&) = delete;
  ~WaitPrograms();

  // Goes to each thread, or walks over all if that is cheaper. It may describe a few that were not asked for.
  std::vector<thread_record> threads(std::span<const Question> questions);
  // Walks over every descriptor on the machine. It takes up to MOST_WANTED_FILES keys.
  std::vector<opener_record> openers(std::span<const uint64_t> wanted);

  // Up to PEEK_BYTES, valid until the next call; empty if they cannot be read.
  std::string_view peek(uint64_t address, size_t size);
  // Replaces each address with the word there, or with 0.
  void gather(std::span<uint64_t> addresses);
  lock_identity identify(uint64_t waiter, uint64_t lock, uint32_t type);

 private:
  bool visit_alone(int32_t tid, std::vector<thread_record>& into);
  bool can_visit_alone();

  std::unique_ptr<Bpf<stuck_bpf>> bpf_;
  std::optional<TaskIterator> all_threads_;
  std::optional<TaskIterator> all_files_;
  bool visits_alone_ = false;
  size_t threads_on_machine_ = 0;
};

}  // namespace kerntop
