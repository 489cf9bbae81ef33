#pragma once

#include "collectors/kernel/kernel.hpp"
#include "collectors/probes/disk_batch.hpp"
#include "collectors/probes/limit_probe.hpp"
#include "collectors/tabs/blame/charges.hpp"
#include "collectors/tasks/cgroup_details.hpp"

namespace kerntop {

// Knows which cgroup's limit a task has run into, and who has taken the memory when the machine is short of
// it.
class Limits {
 public:
  Limits(Kernel& kernel, LimitProbe& probe);

  // Call this at each tick. Unless it is `needed`, it looks only now and then, to have counts to compare
  // with.
  void update(int64_t tick_ns, bool needed, const DiskBatches& disks);

  // Each of these is empty without evidence. The charges have only a culprit and a weight.
  std::vector<Charge> for_throttling(const Task& task);
  std::vector<Charge> for_reclaim(const Task& task);
  std::vector<Charge> for_memory_high(const Task& task);
  // For pages that have to be read because they were evicted a moment ago.
  std::vector<Charge> for_thrashing(const Task& task, bool in_fault);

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
  struct Size {
    uint64_t key = 0;
    Value bytes = 0;
    Value growth_bytes = 0;  // fades
    int64_t seen_ns = 0;
  };

  void note_limit(const limit_record& record);
  void note_size(const limit_record& record);
  void find_growers();
  void measure_refaults(const DiskBatches& disks);
  void measure_machine();
  [[nodiscard]] bool is_recent(int64_t time_ns) const;
  // The limit of these types that the task's cgroup has hit most, or null.
  const Limit* hit_limit(const Task& task, std::initializer_list<limit_type> types, bool or_tightest = false);
  static std::vector<Charge> charge(const Limit* limit);

  BpfTasks& tasks_;
  LimitProbe& probe_;
  CgroupDetails details_;
  int64_t now_ns_ = 0;
  int64_t previous_ns_ = 0;  // the look before
  FlatMap<Limit> limits_;
  FlatMap<Member> members_;     // by the key of a task's cgroup's label
  FlatMap<Refaults> refaults_;  // likewise, for those that set limits
  FlatMap<Size> sizes_;
  std::vector<Charge> growers_;
  std::array<Value, 3> machine_counts_{};
  Value machine_refaults_ = 0;  // since the look before
  bool machine_reclaims_ = false;
  bool machine_thrashes_ = false;
};

}  // namespace kerntop
