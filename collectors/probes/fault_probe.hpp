#pragma once

#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

struct faults_bpf;

namespace kerntop {

// The fault programs, and the perf event on each CPU that runs one of them.
class FaultProbe {
 public:
  explicit FaultProbe(Kernel& kernel);
  FaultProbe(const FaultProbe&) = delete;
  FaultProbe& operator=(const FaultProbe&) = delete;
  ~FaultProbe();

  Bpf<faults_bpf>& bpf() { return *bpf_; }
  [[nodiscard]] const HookPtr& hook() const { return hook_; }
  // Follows changes to the machine's swap, and covers CPUs that have come online. Returns how many have so
  // far. Safe from any thread.
  int64_t keep_up();

 private:
  struct Event {
    bpf_program* program;
    uint64_t config;
    int cpu;
    Fd fd;
  };

  // Returns 0 or the errno.
  static int open_event(Event& event);
  void attach();
  void detach();
  void choose_hooks();

  std::unique_ptr<Bpf<faults_bpf>> bpf_;
  Hooks& all_hooks_;
  HookPtr hook_;
  std::mutex mutex_;
  bool attached_ = false;
  Link entry_hook_;
  std::vector<Link> sign_hooks_;
  Link sleep_hook_;
  int64_t chosen_ns_ = 0;
  std::vector<Event> events_;
  int64_t hotplug_count_;
  std::atomic<int64_t> arrivals_{0};
};

}  // namespace kerntop
