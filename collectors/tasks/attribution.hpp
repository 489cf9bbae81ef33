#pragma once

#include "collectors/tasks/task_table.hpp"
#include "model/builder.hpp"

namespace kerntop {

// Puts one collector's facts on tasks. It also remembers whom the tab has named, so that totals learn of
// a rename or an exit even when the task has nothing more to report.
class Attribution {
 public:
  explicit Attribution(TaskTable& table) : table_(table) {}

  // For a key from a BPF table. Nothing if the filter excludes the task.
  std::optional<Task> task(uint64_t key);
  // The latest labels of a task that the tab is about to name.
  Task refresh(const Task& task);
  void announce_changes(SnapshotBuilder& into);

 private:
  TaskTable& table_;
  FlatMap<Task> named_;
};

// Counts the drops, and says what they mean for the tab.
void report_lost(Health& health, int64_t lost, const char* consequence);
// For an interval of which nothing is known: a fact without values, so that the total is unknown and not 0.
void add_unknown_fact(SnapshotBuilder& into);

}  // namespace kerntop
