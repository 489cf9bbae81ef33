#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "model/culprit.hpp"
#include "model/wait_kinds.hpp"

namespace kerntop {

class Kernel;
struct Chain;

// A thread that has been in one wait for long enough to be listed.
struct ListedWait {
  uint64_t key = 0;    // the thread's
  int64_t age_ns = 0;  // at the tick, and at least
  const WaitKind* kind = &waits::nameless;
  bool in_fault = false;
  std::string function;  // the kernel function that waits, where the kind has no words
  uint32_t device = 0;  // the block device at the chain's end, as the kernel numbers it (major << 20 | minor)
  // The end of the chain: a task or, failing that, something else.
  std::optional<Task> root;
  Culprit end;
  bool certain = false;
  bool is_retried = false;  // as in Wait

  [[nodiscard]] StallPart part() const { return in_fault ? StallPart::fault : kind->part; }
  [[nodiscard]] std::string words() const {
    return kind->words.empty() ? function : std::string(kind->words);
  }
};

// What was read of a program as a whole.
struct ProgramState {
  Task task;
  // The parts of the time for which its runtime had stopped all its threads, and was collecting garbage.
  double paused_share = 0;
  double collecting_share = 0;
  // The thread that had the lock which all its threads need, or null.
  LabelPtr global_holder;
  std::vector<std::string> global_holder_frames;
};

// The waits of one tick.
struct Waits {
  int64_t tick_ns = 0;
  std::unordered_map<uint64_t, ListedWait> listed;  // by the thread's key; watched threads only
  // Threads that look blocked but only wait for work, as a kernel thread on a semaphore does.
  std::unordered_set<uint64_t> idle;
  // For each listed thread, all that is known of it and of those it waits for.
  std::vector<std::shared_ptr<const Chain>> chains;
  // Stacks in the terms of the threads' own languages, by the threads' keys.
  std::unordered_map<uint64_t, std::vector<std::string>> program_frames;
  std::vector<ProgramState> programs;
  std::string unread_programs;  // why a program that shows a sign of waiting could not be read
  std::string caveat;           // why owners may be missing
};

// Finds out what each thread waits for, and behind whom. Safe to use from any thread.
class WaitProbe {
 public:
  explicit WaitProbe(Kernel& kernel);
  WaitProbe(const WaitProbe&) = delete;
  WaitProbe& operator=(const WaitProbe&) = delete;
  ~WaitProbe();

  // Works a tick out for the first who asks. One who is behind gets the latest.
  std::shared_ptr<const Waits> at(int64_t tick_ns);
  // What a thread is busy with in the kernel now, such as "reading /proc/805/smaps"; or empty.
  std::string activity_of(const Label& thread);

 private:
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace kerntop
