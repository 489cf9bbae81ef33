#include "collectors/clocks/sched_hooks.hpp"

#include <sys/utsname.h>

#include <bpf/bpf.h>
#include <cstring>

#include <random>

#include "base/text.hpp"
#include "base/thread.hpp"
#include "bpf/sched.skel.h"
#include "collectors/loading/hook_costs.hpp"

namespace kerntop {
namespace {

// The kernel counts these events itself, which spares the busiest hooks a count of their own.
int64_t cost_by_proc_stat(std::initializer_list<const char*> counters, hook_price price) {
  const std::string statistics = read_file("/proc/stat").value_or("");
  int64_t events = 0;
  for (const char* counter : counters) events += number_after(statistics, counter).value_or(0);
  return hook_cost::of(events, price);
}

}  // namespace

void SchedHooks::prepare(Bpf<sched_bpf>& bpf) {
  const auto cpus = static_cast<uint32_t>(possible_cpus());
  bpf_map__set_max_entries(bpf->maps.cpus, cpus);
  bpf_map__set_max_entries(bpf->maps.surveyed_runners, 2 * cpus);
  bpf_program__set_autoattach(bpf->progs.on_first_wakeup, false);
  bpf_program__set_autoattach(bpf->progs.on_surveyed_exit, false);
}

SchedHooks::SchedHooks(Kernel& kernel, Bpf<sched_bpf>& bpf, std::mutex& walking)
    : kernel_(kernel),
      bpf_(bpf),
      walking_(walking),
      surveyor_(bpf->progs.survey),
      switches_(kernel.hooks().add({std::string(kContextSwitches), [this] { attach_switches(); },
                                    [this] { detach_switches(); },
                                    [] { return cost_by_proc_stat({"ctxt "}, PRICE_OF_SWITCH); }})),
      interrupts_(kernel.hooks().add(
          {"interrupts", [this] { attach_interrupts(); }, [this] { detach_interrupts(); },
           [this] {
             return cost_by_proc_stat({"intr ", "softirq "}, PRICE_OF_INTERRUPT) + bpf_.spent_ns();
           }})) {}

SchedHooks::~SchedHooks() {
  stopping_ = true;
  wakeup_.signal();
  if (thread_.joinable()) thread_.join();
}

void SchedHooks::survey(survey_task task) {
  auto& globals = *bpf_->bss;
  const int64_t began_ns = monotonic_ns();
  globals.survey_task = task;
  surveyor_.run();
  globals.survey_ns = static_cast<uint64_t>(began_ns);
  if (task == SURVEY_CATCH_UP) ++globals.survey_number;
}

void SchedHooks::catch_up() {
  if (bpf_->bss->surveying) survey(SURVEY_CATCH_UP);
}

// Each CPU's record of turns would have a hole.
void SchedHooks::forget_cpus() {
  const bpf_map* cpus = bpf_->maps.cpus;
  const std::vector<char> zeros(bpf_map__value_size(cpus));
  for (uint32_t cpu = 0; cpu < bpf_map__max_entries(cpus); ++cpu)
    bpf_map_update_elem(bpf_map__fd(cpus), &cpu, zeros.data(), BPF_ANY);
}

// Attaching can wait for the kernel, so `walking_` is not held meanwhile.
void SchedHooks::attach_switches() {
  if (life_links_.empty()) {
    life_links_.push_back(BpfObject::attach(bpf_->progs.on_first_wakeup));
    life_links_.push_back(BpfObject::attach(bpf_->progs.on_surveyed_exit));
  }
  surveys_wanted_ = false;
  std::unique_lock lock(walking_);
  catch_up();
  if (std::exchange(bpf_->bss->surveying, false)) forget_cpus();
  lock.unlock();
  bpf_.attach_hooks();
  lock.lock();
  // This also starts the clocks of threads that are asleep.
  survey(SURVEY_TAKE_OVER);
}

void SchedHooks::detach_switches() {
  bpf_.detach_hooks();
  surveys_wanted_ = switches_->leased();
  if (!surveys_wanted_) life_links_.clear();
  {
    const std::lock_guard lock(walking_);
    bpf_->bss->surveying = true;
    survey(SURVEY_TAKE_OVER);
  }
  wakeup_.signal();
  // If there can be no thread, each tick's survey is the only one.
  if (surveys_wanted_ && !thread_.joinable()) thread_ = start_thread("survey", [this] { keep_surveying(); });
}

void SchedHooks::keep_surveying() {
  constexpr double kShortestPauseNs = 10 * kMillisecond;
  constexpr double kLongestPauseNs = kSecond;
  // Pauses vary, or they might keep step with a workload's own period.
  std::minstd_rand random(static_cast<uint32_t>(monotonic_ns()));
  std::uniform_real_distribution<double> spread(0.5, 1.5);
  for (int64_t used_ns = thread_cpu_ns(); !stopping_;) {
    try {
      const std::lock_guard lock(walking_);
      if (surveys_wanted_) catch_up();
    } catch (const std::exception&) {
      // Descriptors have run out. The next survey covers this one's time too.
    }
    const int64_t now_ns = thread_cpu_ns();
    const auto cost_ns = static_cast<double>(now_ns - std::exchange(used_ns, now_ns));
    const double pause_ns = std::clamp(cost_ns / kernel_.sampling_cpus(), kShortestPauseNs, kLongestPauseNs);
    wait_readable({wakeup_.fd()}, surveys_wanted_ ? static_cast<int64_t>(pause_ns * spread(random)) : -1);
    wakeup_.clear();
  }
}

void SchedHooks::attach_interrupts() {
  bpf_->bss->following_cpus = true;
  const auto attach = [&](bpf_program* program, const std::string& tracepoint) {
    interrupt_links_.push_back(bpf_.attach_to(program, tracepoint));
  };
  // On x86, timers and calls from other CPUs pass by irq_handler. Each exit goes first, so that none is
  // missed.
  for (const std::string source : {"irq_handler", "local_timer", "call_function", "call_function_single"}) {
    attach(bpf_->progs.on_irq_exit, source + "_exit");
    attach(bpf_->progs.on_irq_entry, source + "_entry");
  }
  // Before Linux 6.5, a busy ksoftirqd takes over all softirqs, so that a sender raises none.
  if (utsname kernel{}; uname(&kernel) == 0 && strverscmp(kernel.release, "6.5") < 0) {
    attach(bpf_->progs.on_packet_queued, "netif_rx");
    attach(bpf_->progs.on_packets_polled, "napi_poll");
  }
  attach(bpf_->progs.on_softirq_raise, "softirq_raise");
  attach(bpf_->progs.on_softirq_exit, "softirq_exit");
  attach(bpf_->progs.on_softirq_entry, "softirq_entry");
}

void SchedHooks::detach_interrupts() {
  while (!interrupt_links_.empty()) interrupt_links_.pop_back();
  // An interrupt may have been left open, and only a switch would close it.
  const std::lock_guard lock(walking_);
  if (bpf_->bss->surveying) forget_cpus();
}

}  // namespace kerntop
