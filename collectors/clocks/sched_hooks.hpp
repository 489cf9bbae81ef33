#pragma once

#include <thread>

#include "bpf/sched/sched_evidence.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/bpf_object.hpp"

struct sched_bpf;

namespace kerntop {

constexpr std::string_view kContextSwitches = "context switches";

// The scheduler programs' two hooks, and the surveys that keep threads' clocks going while the one on
// switches is off; see bpf/sched/sched_survey.bpf.h. Safe to use from any thread.
class SchedHooks {
 public:
  // Call this before the object is loaded.
  static void prepare(Bpf<sched_bpf>& bpf);
  // `walking` is held during each walk over the threads.
  SchedHooks(Kernel& kernel, Bpf<sched_bpf>& bpf, std::mutex& walking);
  SchedHooks(const SchedHooks&) = delete;
  SchedHooks& operator=(const SchedHooks&) = delete;
  ~SchedHooks();

  [[nodiscard]] const HookPtr& switches() const { return switches_; }
  // Times interrupts. From its first lease on, the hook on switches also keeps who runs on each CPU.
  [[nodiscard]] const HookPtr& interrupts() const { return interrupts_; }
  // Brings the clocks up to date, if switches are not hooked. The caller holds `walking`.
  void catch_up();

 private:
  void attach_switches();
  void detach_switches();
  void attach_interrupts();
  void detach_interrupts();
  void survey(survey_task task);
  void forget_cpus();
  void keep_surveying();

  Kernel& kernel_;
  Bpf<sched_bpf>& bpf_;
  std::mutex& walking_;
  TaskIterator surveyor_;
  std::vector<Link> life_links_;  // a thread's first wake-up and its exit, which surveys need too
  std::vector<Link> interrupt_links_;
  HookPtr switches_;
  HookPtr interrupts_;
  std::atomic<bool> surveys_wanted_{false};
  std::atomic<bool> stopping_{false};
  Wakeup wakeup_;
  std::thread thread_;
};

}  // namespace kerntop
