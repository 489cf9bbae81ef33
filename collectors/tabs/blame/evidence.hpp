#pragma once

#include "collectors/clocks/sched_probe.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/tabs/blame/thread_evidence.hpp"

namespace kerntop {

class DiskProbe;

// Reads the scheduler programs' samples of single waits, which they take for as long as this exists.
class Evidence {
 public:
  // `disks` may be null.
  Evidence(Kernel& kernel, const DiskProbe* disks);
  Evidence(const Evidence&) = delete;
  Evidence& operator=(const Evidence&) = delete;
  ~Evidence();

  [[nodiscard]] int wake_fd() const { return ring_.fd(); }
  void poll();
  // By the thread's key, up to the tick. The threads must have been walked for that tick.
  FlatMap<ThreadEvidence> take(int64_t tick_ns);
  // Samples that found no room, since the last call.
  int64_t take_dropped();
  // Why waits have no words, or empty.
  std::string caveat();

 private:
  struct Interval {
    FlatMap<ThreadEvidence> threads;
    FlatMap<size_t> places;  // of like samples, in their thread's lists
  };

  void add_record(std::string_view record);
  static void add(const cpu_wait& sample, double part, Interval& into);
  void add(const sleep_wait& sample, double part, Interval& into);
  const WaitWords& words_of(const kernel_stack& stack);
  void pace();

  Bpf<sched_bpf>& bpf_;
  KernelNames& stacks_;
  const DiskProbe* disks_;
  RingReader ring_;
  int64_t boundary_ns_ = INT64_MAX;  // between the two intervals
  Interval present_;
  Interval next_;
  FlatMap<WaitWords> words_;  // by a hash of the stack
  int64_t samples_ = 0;       // since `paced_ns_`
  int64_t paced_ns_ = 0;
  int64_t dropped_ = 0;
};

}  // namespace kerntop
