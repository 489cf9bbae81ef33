#pragma once

#include <cstdint>
#include <vector>

#include "base/flat_map.hpp"

namespace kerntop {

// Who waits for whom. A task waits for at most one other.
class WaitGraph {
 public:
  struct Chain {
    std::vector<uint64_t> tasks;  // from the waiter to the root; the waiter alone if no holder is known
    bool certain = true;
    bool deadlock = false;
  };

  void add_wait(uint64_t waiter, int32_t tid, uint64_t holder, bool certain) {
    waits_[waiter] = {holder, tid, certain};
  }
  // The root is the first task that waits for nobody known or, in a cycle, the member with the lowest tid.
  Chain follow(uint64_t waiter);

 private:
  struct Wait {
    uint64_t holder = 0;
    int32_t tid = 0;
    bool certain = false;
  };

  FlatMap<Wait> waits_;
};

}  // namespace kerntop
