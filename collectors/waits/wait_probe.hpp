#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "model/label.hpp"

namespace kerntop {

class Kernel;
struct Chain;

// A thread that has been in one wait for long enough to be listed.
struct ListedWait {
  // The part of a thread's time that the wait counts under.
  enum class Part : uint8_t { lock, other, io, fault };
  enum class Cause : uint8_t { lock, peer, disk, other };

  uint64_t key = 0;    // the thread's
  int64_t age_ns = 0;  // at the tick, and at least
  Part part = Part::other;
  Cause cause = Cause::other;
  std::string words;    // such as "file lock" or "journal commit"; failing those, the kernel function
  uint32_t device = 0;  // the block device at the chain's end, as the kernel numbers it (major << 20 | minor)
  // The end of the chain: a task or, failing that, a name such as "[fsfreeze]", "[disk vda]" or "[unknown]".
  std::optional<Task> root;
  std::string root_name;
  bool certain = false;
};

// The waits of one tick.
struct Waits {
  int64_t tick_ns = 0;
  std::unordered_map<uint64_t, ListedWait> listed;  // by the thread's key; watched threads only
  // Threads that look blocked but only wait for work, as a kernel thread on a semaphore does.
  std::unordered_set<uint64_t> idle;
  // For each listed thread, all that is known of it and of those it waits for.
  std::vector<std::shared_ptr<const Chain>> chains;
  std::string caveat;  // why owners may be missing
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

 private:
  class Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace kerntop
