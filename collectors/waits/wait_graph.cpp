#include "collectors/waits/wait_graph.hpp"

#include <algorithm>

namespace kerntop {

WaitGraph::Chain WaitGraph::follow(uint64_t waiter) {
  constexpr size_t kLongest = 256;
  Chain chain{{waiter}};
  std::vector<uint64_t>& tasks = chain.tasks;
  while (tasks.size() < kLongest) {
    const Wait* wait = waits_.find(tasks.back());
    if (wait == nullptr) break;
    const auto repeated = std::find(tasks.begin(), tasks.end(), wait->holder);
    if (repeated == tasks.end()) {
      chain.certain = chain.certain && wait->certain;
      tasks.push_back(wait->holder);
      continue;
    }
    // The reader that an rwsem remembers may have let go and now be among its waiters, so a cycle with a
    // guess in it is not called a deadlock.
    chain.deadlock =
        std::all_of(repeated, tasks.end(), [&](uint64_t member) { return waits_.find(member)->certain; });
    chain.certain = chain.certain && chain.deadlock;
    const auto root = std::min_element(repeated, tasks.end(), [&](uint64_t left, uint64_t right) {
      return waits_.find(left)->tid < waits_.find(right)->tid;
    });
    // The root's own chain goes once round.
    if (root == tasks.begin()) {
      tasks.push_back(waiter);
    } else {
      tasks.erase(root + 1, tasks.end());
    }
    break;
  }
  return chain;
}

}  // namespace kerntop
