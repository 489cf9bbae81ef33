#pragma once

#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {

// How much the kernel's own counters for each watched thread have grown. A thread that exits takes its last
// growth with it.
class CounterGrowth {
 public:
  using Counts = std::array<Value, THREAD_COUNTERS>;  // unknown where this kernel does not count

  // Takes the first reading.
  explicit CounterGrowth(BpfTasks& tasks);

  // By the thread's key, since the last reading, for the threads of which any has grown.
  FlatMap<Counts> take();

 private:
  BpfTasks& tasks_;
  FlatMap<counter_record> readings_;
  int64_t read_ns_ = INT64_MAX;
};

}  // namespace kerntop
