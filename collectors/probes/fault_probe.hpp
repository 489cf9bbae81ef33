#pragma once

#include "collectors/tasks/bpf_tasks.hpp"

struct faults_bpf;

namespace kerntop {

// The fault programs, and the perf event on each CPU that runs one of them.
class FaultProbe {
 public:
  FaultProbe(BpfTasks& tasks, bool follow);
  FaultProbe(const FaultProbe&) = delete;
  FaultProbe& operator=(const FaultProbe&) = delete;
  ~FaultProbe();

  Bpf<faults_bpf>& bpf() { return *bpf_; }
  // Covers CPUs that have come online, and returns how many have so far. Safe from any thread.
  int64_t cover_new_cpus();

 private:
  struct Event {
    bpf_program* program;
    uint64_t config;
    int cpu;
    Fd fd;
  };

  // Returns 0 or the errno.
  static int open_event(Event& event);

  std::unique_ptr<Bpf<faults_bpf>> bpf_;
  std::mutex mutex_;
  std::vector<Event> events_;
  int64_t hotplug_count_;
  int64_t arrivals_ = 0;
};

}  // namespace kerntop
