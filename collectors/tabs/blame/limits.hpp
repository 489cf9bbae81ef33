#pragma once

#include "bpf/tasks/cgroup_limits.h"
#include "collectors/probes/disk_batch.hpp"
#include "collectors/tabs/blame/memory_shortage.hpp"

namespace kerntop {

// What Limits asks of a kernel.
class LimitSource {
 public:
  LimitSource() = default;
  LimitSource(const LimitSource&) = delete;
  LimitSource& operator=(const LimitSource&) = delete;
  virtual ~LimitSource() = default;

  virtual std::vector<limit_record> list() = 0;
  virtual LabelPtr cgroup(uint64_t key) = 0;
  // Labels with the field `refaults`. The answer may be that to an earlier question.
  virtual std::vector<LabelPtr> details(std::vector<LabelPtr> cgroups) = 0;
  virtual std::string vmstat() = 0;
};

// Knows which cgroup's limit a task has run into, or whether it is the machine that is short of memory.
class Limits {
 public:
  // How a page that a task waits for came to be needed.
  enum class PageWait : uint8_t { read, fault, swap_in };

  Limits(TaskTable& tasks, LimitSource& source, Value machine_bytes)
      : tasks_(tasks), source_(source), machine_(tasks, machine_bytes) {}

  // Call this at each tick. Unless it is `needed`, it looks only now and then, to have counts to compare
  // with.
  void update(int64_t tick_ns, bool needed, const DiskBatches& disks);

  // Each of these is empty without evidence. The charges have only a culprit and a weight.
  std::vector<Charge> for_throttling(const Task& task);
  std::vector<Charge> for_reclaim(const Task& task);
  std::vector<Charge> for_memory_high(const Task& task);
  // For pages that have to be read because they were evicted a moment ago.
  std::vector<Charge> for_thrashing(const Task& task, PageWait wait);

  [[nodiscard]] const MemoryShortage& machine() const { return machine_; }
  // The values of the limits that a cgroup sets.
  std::vector<Field> values(const Label& cgroup);

 private:
  struct Limit {
    limit_record latest{};
    LabelPtr cgroup;
    int64_t seen_ns = 0;
    int64_t hit_ns = 0;
    uint64_t new_hits = 0;  // at that time
  };
  struct Member {
    std::vector<uint64_t> limits;
    int64_t seen_ns = 0;
  };
  struct Refaults {
    LabelPtr answer;
    Value pages = kUnknown;
    int64_t asked_ns = 0;
    int64_t read_ns = 0;
    int64_t measured_ns = 0;
    int64_t thrashed_ns = 0;
  };

  void note_limit(const limit_record& record);
  std::vector<LabelPtr> full_cgroups();
  void measure_refaults(const DiskBatches& disks);
  // The limit of these types that the task's cgroup has hit most, or null.
  const Limit* hit_limit(const Task& task, std::initializer_list<limit_type> types, bool or_tightest = false);
  static std::vector<Charge> charge(const Limit* limit);
  [[nodiscard]] std::vector<Charge> for_machine(const Task& task) const;

  TaskTable& tasks_;
  LimitSource& source_;
  MemoryShortage machine_;
  int64_t now_ns_ = 0;
  int64_t previous_ns_ = 0;  // the look before
  FlatMap<Limit> limits_;
  FlatMap<Member> members_;     // by the key of a task's cgroup's label
  FlatMap<Refaults> refaults_;  // likewise, for those that set limits
};

}  // namespace kerntop
