#pragma once

#include "collectors/tabs/blame/charges.hpp"
#include "collectors/tasks/task_table.hpp"

namespace kerntop {

// Knows whether the whole machine is short of memory, and who has taken it.
class MemoryShortage {
 public:
  // The memory that a process cannot just drop.
  struct Size {
    uint64_t task = 0;
    Value bytes = 0;
  };

  MemoryShortage(TaskTable& tasks, Value machine_bytes) : tasks_(tasks), machine_bytes_(machine_bytes) {}

  // `vmstat` is the text of /proc/vmstat. The first call only finds what later ones compare with.
  void update(int64_t now_ns, const std::vector<Size>& sizes, std::string_view vmstat);

  // Whether it has lately reclaimed memory, other than for a cgroup's limit.
  [[nodiscard]] bool reclaims() const;
  // Whether there is next to no cache left to reclaim, or pages go to swap and come back.
  [[nodiscard]] bool is_exhausted() const;
  // Whether much of what it reads was evicted a moment ago.
  [[nodiscard]] bool rereads() const;
  [[nodiscard]] Value refaulted_pages() const { return refaulted_pages_; }

  // The processes that the victim's waits for memory are put down to, each with a weight; or nobody.
  [[nodiscard]] std::vector<Charge> takers(const Task& victim) const;

 private:
  struct Counts {
    Value scanned = 0;
    Value refaulted = 0;
    Value read_bytes = 0;
    Value swapped_in = 0;
    Value swapped_out = 0;
  };
  struct Process {
    Value bytes = 0;
    Value least_bytes = 0;   // since it was first seen
    Value growth_bytes = 0;  // fades
    int64_t seen_ns = 0;
  };
  struct Taker {
    Charge charge;
    uint64_t process = 0;
  };

  void measure(std::string_view vmstat, bool is_first);
  void note_size(const Size& size, bool is_first);
  void find_takers();

  TaskTable& tasks_;
  Value machine_bytes_;
  int64_t now_ns_ = 0;
  Counts counts_;
  Value refaulted_pages_ = 0;  // since the look before
  // When each was last seen, or 0.
  int64_t reclaimed_ns_ = 0;
  int64_t exhausted_ns_ = 0;
  int64_t reread_ns_ = 0;
  FlatMap<Process> processes_;
  std::vector<Taker> growers_;
  std::vector<Taker> holders_;
};

// A task can sleep for two seconds on one breach of memory.high, and statistics lag by as much.
inline bool is_recent(int64_t time_ns, int64_t now_ns) {
  constexpr int64_t kRecentNs = 2500 * kMillisecond;
  return time_ns != 0 && time_ns >= now_ns - kRecentNs;
}

// A reader that streams through files evicts pages too, but would read no less with more memory.
bool is_mostly_reread(Value refaulted_pages, Value read_bytes);

}  // namespace kerntop
