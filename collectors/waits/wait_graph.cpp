#include "collectors/waits/wait_graph.hpp"

#include <algorithm>

namespace kerntop {

void WaitGraph::add_wait(uint64_t waiter, int32_t tid, uint64_t holder, bool certain) {
  edges_[waiter] = {holder, tid, certain};
  routes_.clear();
}

uint64_t WaitGraph::break_cycle(uint64_t member) {
  uint64_t root = member;
  // The reader that an rwsem remembers may have let go and now be among its waiters, so a cycle with a guess
  // in it is not called a deadlock.
  bool certain = true;
  uint64_t task = member;
  do {
    const Edge& edge = *edges_.find(task);
    certain = certain && edge.certain;
    if (edge.tid < edges_.find(root)->tid) root = task;
    task = edge.holder;
  } while (task != member);
  routes_[root] = {.root = root, .certain = certain, .deadlock = certain};
  return root;
}

std::vector<uint64_t> WaitGraph::walk_to_known(uint64_t task) {
  std::vector<uint64_t> path{task};
  FlatMap<bool> passed;
  while (routes_.find(path.back()) == nullptr) {
    const Edge* edge = edges_.find(path.back());
    if (edge == nullptr) {
      routes_[path.back()] = {.root = path.back()};
    } else if (passed.insert(path.back()).second) {
      path.push_back(edge->holder);
    } else {
      const uint64_t root = break_cycle(path.back());
      path.erase(std::ranges::find(path, root) + 1, path.end());
    }
  }
  return path;
}

WaitGraph::Route WaitGraph::one_step_before(Route route, uint64_t waiter) const {
  if (route.steps++ == 0) route.last_waiter = waiter;
  route.certain = route.certain && edges_.find(waiter)->certain;
  return route;
}

WaitGraph::Route WaitGraph::route_from(uint64_t task) {
  const std::vector<uint64_t> path = walk_to_known(task);
  Route route = *routes_.find(path.back());
  for (auto waiter = path.rbegin() + 1; waiter != path.rend(); ++waiter)
    routes_[*waiter] = route = one_step_before(route, *waiter);
  return route;
}

WaitGraph::Chain WaitGraph::follow(uint64_t waiter) {
  const Edge* edge = edges_.find(waiter);
  if (edge == nullptr) return {{waiter}};
  // Going by its holder takes the root of a cycle once round.
  const Route route = one_step_before(route_from(edge->holder), waiter);
  Chain chain{.certain = route.certain, .deadlock = route.deadlock};
  const size_t leading = std::min(route.steps - 1, kMostTasks - 2);
  chain.left_out = route.steps - 1 - leading;
  for (uint64_t task = waiter; chain.tasks.size() < leading; task = edges_.find(task)->holder)
    chain.tasks.push_back(task);
  chain.tasks.insert(chain.tasks.end(), {route.last_waiter, route.root});
  return chain;
}

}  // namespace kerntop
