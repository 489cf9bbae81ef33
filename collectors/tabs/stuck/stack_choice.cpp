#include "collectors/tabs/stuck/stack_choice.hpp"

#include <algorithm>

#include "base/flat_map.hpp"

namespace kerntop {

std::vector<LabelPtr> threads_to_unwind(std::span<const std::shared_ptr<const Chain>> chains) {
  // Each process takes a helper some milliseconds, and a crowd at one lock has much the same stacks.
  constexpr size_t kMostProcessesAtOneLock = 8;
  std::vector<LabelPtr> threads;
  FlatMap<bool> wanted;
  const auto want = [&](const ChainLink& link) {
    if (wanted.insert(link.task.thread->key).second) threads.push_back(link.task.thread);
  };
  for (const auto& chain : chains)
    std::for_each(chain->links.rbegin(), chain->links.rend() - 1, [&](auto& link) { want(*link); });

  FlatMap<std::vector<uint64_t>> chosen;  // the processes at each lock
  for (const auto& chain : chains) {
    const ChainLink& own = *chain->links.front();
    const uint64_t process = own.task.process->key;
    std::vector<uint64_t>& processes = chosen[own.lock && is_named(*own.lock) ? own.lock->key : process];
    if (std::ranges::count(processes, process) == 0) {
      if (processes.size() == kMostProcessesAtOneLock) continue;
      processes.push_back(process);
    }
    want(own);
  }
  return threads;
}

}  // namespace kerntop
