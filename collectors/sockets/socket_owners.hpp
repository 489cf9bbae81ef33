#pragma once

#include "base/handles.hpp"
#include "collectors/tasks/task_table.hpp"

namespace kerntop {

// The labels of the processes that hold sockets, by their keys.
class SocketOwners {
 public:
  explicit SocketOwners(TaskTable& table) : table_(table) {}

  // Nothing if it is not known.
  std::optional<Task> any(uint64_t process) {
    const std::optional<ThreadInfo> leader = leader_of(process);
    return leader ? std::optional(leader->task) : std::nullopt;
  }
  // Nothing also if the filter leaves it out.
  std::optional<Task> watched(uint64_t process) {
    const std::optional<ThreadInfo> leader = leader_of(process);
    return leader && leader->watched ? std::optional(leader->task) : std::nullopt;
  }
  std::optional<Task> with_pid(int32_t pid) {
    const std::vector<int32_t> tids = table_.global_tids({pid});
    const std::optional<ThreadInfo> thread =
        tids.empty() ? std::nullopt : table_.by_tid(tids[0], monotonic_ns());
    return thread ? std::optional(thread->task) : std::nullopt;
  }

 private:
  std::optional<ThreadInfo> leader_of(uint64_t process) { return table_.by_key(table_.current_key(process)); }

  TaskTable& table_;
};

}  // namespace kerntop
