#include "collectors/tasks/attribution.hpp"

#include "bpf/tasks/tasks.h"

namespace kerntop {

std::optional<Task> Attribution::task(uint64_t key) {
  if (key == NO_TASK_KEY) return Task::all(other_label());
  if (key == IDLE_TASK_KEY) return interrupts_task();
  if (key == OUTSIDE_TASK_KEY) return outside_task();
  const auto info = table_.by_key(key);
  if (!info) return Task::all(unknown_label());
  if (!info->watched) return std::nullopt;
  return named_[key] = info->task;
}

Task Attribution::refresh(const Task& task) {
  const auto info = table_.by_key(task.thread->key);
  return info ? named_[task.thread->key] = info->task : task;
}

void Attribution::announce_changes(SnapshotBuilder& into) {
  FlatMap<uint64_t> heirs;
  named_.erase_if([&](Task& named) {
    const auto thread = table_.by_key(named.thread->key);
    const auto process = table_.process(named.process->key);
    if (thread && thread->task.thread != named.thread)
      into.announce(kThread, named.thread = thread->task.thread);
    if (process && process->process != named.process)
      into.announce(kProcess, named.process = process->process);
    if (!named.thread->exited && thread) return false;
    // One thread stays behind to wait for its process's exit.
    if (!process || named.process->exited) return true;
    uint64_t& waiting = heirs[named.process->key];
    if (waiting == 0) waiting = named.thread->key;
    return waiting != named.thread->key;
  });
}

void report_lost(Health& health, int64_t lost, const char* consequence) {
  health.lost += lost;
  if (lost > 0) health.degrade(consequence);
}

void add_unknown_fact(SnapshotBuilder& into) {
  std::vector<NamedLabel> labels;
  for (const Dimension& dimension : into.peek().spec->dimensions) {
    if (!is_task_dimension(dimension.id)) labels.push_back({Id(dimension.id), unknown_label()});
  }
  into.add_all(Task::all(unknown_label()), labels, {});
}

}  // namespace kerntop
