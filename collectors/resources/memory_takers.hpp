#pragma once

#include <mutex>
#include <vector>

#include "base/units.hpp"
#include "model/label.hpp"

namespace kerntop {

// A part of the kernel: the processes that hold much of the machine's memory in a form that cannot be
// dropped, be it their heap, pipes, sockets or files on tmpfs. It is empty unless memory is short. Safe to
// use from any thread.
class MemoryTakers {
 public:
  struct Taker {
    Task task;
    Value bytes = 0;
  };

  std::vector<Taker> list() {
    const std::lock_guard lock(mutex_);
    return takers_;
  }
  void set(std::vector<Taker> takers) {
    const std::lock_guard lock(mutex_);
    takers_ = std::move(takers);
  }

 private:
  std::mutex mutex_;
  std::vector<Taker> takers_;
};

}  // namespace kerntop
