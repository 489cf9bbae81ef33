#pragma once

#include "bpf/locks/user_locks.h"
#include "collectors/tasks/task_table.hpp"
#include "collectors/userspace/symbols/name_jobs.hpp"

namespace kerntop {

// Has the sampled user stacks unwound and their locks named, soon after each sample, since its process may
// not last.
class UserLockNames {
 public:
  UserLockNames(Helpers& helpers, TaskTable& table) : table_(table), jobs_(helpers) {}

  void add(const user_stack_sample& sample);
  // Sends off what was added, and takes in the answers that come within that time.
  void exchange(int64_t patience_ns);
  // The sample's, or else the latest for that thread and lock, or else null.
  LabelPtr stack(const lock_key& key);
  // Empty on the heap or a stack.
  std::string variable(const Label& process, uint64_t lock);
  // Forgets what has not been asked for lately, if there is too much.
  void end_interval();

 private:
  template <typename Name>
  struct Known {
    Name name;
    uint64_t interval = 0;
  };
  struct Unsent {
    int32_t tid = 0;
    uint64_t process_key = 0;
    NameRequest request;
    std::vector<std::pair<uint64_t, uint64_t>> keys;  // of each stack: its id, and its thread's and lock's
  };

  void learn(const Unsent& asked, NameAnswer& answer);

  TaskTable& table_;
  NameJobs jobs_;
  std::map<int32_t, Unsent> unsent_;  // by pid
  FlatMap<Known<LabelPtr>> stacks_;
  FlatMap<Known<std::string>> variables_;
  uint64_t interval_ = 0;
};

}  // namespace kerntop
