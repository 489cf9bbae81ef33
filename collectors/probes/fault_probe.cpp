#include "collectors/probes/fault_probe.hpp"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/units.hpp"
#include "bpf/faults.skel.h"
#include "collectors/clocks/sched_hooks.hpp"

namespace kerntop {
namespace {

// When its CPU goes offline an event stops for good, and so does its clock.
bool is_ticking(const Fd& event) {
  std::array<uint64_t, 2> first{};
  std::array<uint64_t, 2> second{};
  return event && read(event.get(), first.data(), sizeof first) > 0 &&
         read(event.get(), second.data(), sizeof second) > 0 && second[1] != first[1];
}

// Whether a swap-in can be over without a sleep or a block request.
bool swaps_in_memory() {
  const std::string areas = read_file("/proc/swaps").value_or("");
  if (areas.find("\n/") == std::string::npos) return false;
  return areas.find("ram") != std::string::npos || areas.find("/pmem") != std::string::npos ||
         read_file("/sys/module/zswap/parameters/enabled") == "Y\n";
}

void set_hook(Link& hook, const bpf_program* program, bool wanted) {
  if (wanted != (hook != nullptr)) hook = wanted ? BpfObject::attach(program) : nullptr;
}

}  // namespace

FaultProbe::FaultProbe(Kernel& kernel) : all_hooks_(kernel.hooks()), hotplug_count_(hotplug_count()) {
  BpfTasks& tasks = kernel.bpf_tasks();
  const bool follow = kernel.capture().follow != nullptr;
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<faults_bpf>>(tasks.btf());
  Bpf<faults_bpf>& bpf = *bpf_;
  const bool has_entry_tracepoint = tasks.btf().has_tracepoint("page_fault_user");
  bpf_program__set_autoload(bpf->progs.on_any_fault, !has_entry_tracepoint);
  bpf->rodata->follow = follow;
  if (!follow) bpf_map__set_max_entries(bpf->maps.events, static_cast<uint32_t>(page_bytes()));
  bpf_program__set_autoattach(bpf->progs.on_user_fault, false);
  bpf_program__set_autoattach(bpf->progs.on_sleep, false);
  tasks.load_beside(bpf);

  for (int cpu = 0; cpu < possible_cpus(); ++cpu) {
    if (!has_entry_tracepoint)
      events_.push_back({bpf->progs.on_any_fault, PERF_COUNT_SW_PAGE_FAULTS, cpu, {}});
    events_.push_back({bpf->progs.on_major_fault, PERF_COUNT_SW_PAGE_FAULTS_MAJ, cpu, {}});
  }
  hook_ = all_hooks_.add(
      {"page faults", [this] { attach(); }, [this] { detach(); }, [this] { return bpf_->spent_ns(); }});
}

FaultProbe::~FaultProbe() = default;

void FaultProbe::attach() {
  const std::lock_guard lock(mutex_);
  bpf_->attach_hooks();
  for (const char* sign :
       {"block_bio_queue", "mm_vmscan_direct_reclaim_begin", "mm_vmscan_memcg_reclaim_begin"})
    sign_hooks_.push_back(bpf_->attach_to((*bpf_)->progs.on_sign_of_fault, sign));
  choose_hooks();
  for (Event& event : events_) {
    const int error = open_event(event);
    if (error == EACCES || error == EPERM) {
      fail("the kernel refused a perf event for major faults (kernel.perf_event_paranoid is {}); run as root",
           number_after(read_file("/proc/sys/kernel/perf_event_paranoid").value_or(""), "").value_or(0));
    }
    if (error != 0 && error != ENODEV)
      fail("cannot open a perf event for major faults: {}", error_text(error));
  }
  attached_ = true;
}

// A fault that is left open needs no forgetting: the kernel's count of faults shows when it is over.
void FaultProbe::detach() {
  const std::lock_guard lock(mutex_);
  attached_ = false;
  entry_hook_.reset();
  sleep_hook_.reset();
  sign_hooks_.clear();
  bpf_->detach_hooks();
  for (Event& event : events_) event.fd = Fd();
}

int FaultProbe::open_event(Event& event) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = event.config;
  attributes.sample_period = 1;
  attributes.sample_type = PERF_SAMPLE_ADDR;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  event.fd = Fd();
  Fd opened(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, -1, event.cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!opened || ioctl(opened.get(), PERF_EVENT_IOC_SET_BPF, bpf_program__fd(event.program)) != 0)
    return errno;
  event.fd = std::move(opened);
  return 0;
}

void FaultProbe::choose_hooks() {
  chosen_ns_ = monotonic_ns();
  set_hook(sleep_hook_, (*bpf_)->progs.on_sleep, !all_hooks_.is_leased(kContextSwitches));
  if (!bpf_program__autoload((*bpf_)->progs.on_user_fault)) return;
  set_hook(entry_hook_, (*bpf_)->progs.on_user_fault, swaps_in_memory());
}

int64_t FaultProbe::keep_up() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !attached_) return arrivals_;
  if (monotonic_ns() - chosen_ns_ > kSecond) choose_hooks();
  const int64_t count = hotplug_count();
  if (std::exchange(hotplug_count_, count) == count) return arrivals_;
  for (Event& event : events_) {
    if (!is_ticking(event.fd) && open_event(event) == 0) ++arrivals_;
  }
  return arrivals_;
}

}  // namespace kerntop
