#pragma once

#include <cstdint>
#include <vector>

#include "base/flat_map.hpp"

namespace kerntop {

// Who waits for whom. A task waits for at most one other. To follow every task takes linear time.
class WaitGraph {
 public:
  // Of a longer chain, the first tasks and the last two are given.
  static constexpr size_t kMostTasks = 32;

  struct Chain {
    std::vector<uint64_t> tasks;  // from the waiter to the root; the waiter alone if no holder is known
    size_t left_out = 0;          // before the last two
    bool certain = true;
    bool deadlock = false;
  };

  void add_wait(uint64_t waiter, int32_t tid, uint64_t holder, bool certain);
  // The root is the first task that waits for nobody known or, in a cycle, the member with the lowest tid.
  Chain follow(uint64_t waiter);

 private:
  struct Edge {
    uint64_t holder = 0;
    int32_t tid = 0;
    bool certain = false;
  };
  // The way from one task to its root.
  struct Route {
    uint64_t root = 0;
    uint64_t last_waiter = 0;
    size_t steps = 0;
    bool certain = true;
    bool deadlock = false;
  };

  Route route_from(uint64_t task);
  [[nodiscard]] Route one_step_before(Route route, uint64_t waiter) const;
  // Walks until it meets a task whose route is known, and returns the tasks on the way with that one last.
  std::vector<uint64_t> walk_to_known(uint64_t task);
  // Makes one member of a cycle its root, and returns it.
  uint64_t break_cycle(uint64_t member);

  FlatMap<Edge> edges_;
  FlatMap<Route> routes_;
};

}  // namespace kerntop
