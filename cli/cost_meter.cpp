#include "cli/cost_meter.hpp"

#include <unistd.h>

#include <numeric>

#include "base/text.hpp"
#include "cli/options.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/hook_costs.hpp"
#include "collectors/userspace/helper/helpers.hpp"

namespace kerntop {
namespace {

constexpr double kUsualCeilingPercent = 10;

std::vector<CostCeiling::Hook> pausable_hooks(const Options& options, const std::vector<TabEntry>& tabs) {
  std::vector<CostCeiling::Hook> hooks;
  for (size_t tab = 0; tab < tabs.size(); ++tab) {
    const std::string events(tabs[tab].hooked_events);
    if (events.empty()) continue;
    auto hook =
        std::find_if(hooks.begin(), hooks.end(), [&](const auto& each) { return each.events == events; });
    if (hook == hooks.end()) hook = hooks.insert(hook, {events});
    hook->tabs.push_back(tab);
    const bool named = std::count(options.tabs.begin(), options.tabs.end(), tabs[tab].spec->id) != 0;
    hook->exempt = hook->exempt || (named && !options.cost_ceiling);
  }
  return hooks;
}

}  // namespace

CostMeter::CostMeter(const Options& options, const std::vector<TabEntry>& tabs)
    : hooks_(pausable_hooks(options, tabs)),
      ceiling_(options.cost_ceiling.value_or(kUsualCeilingPercent), sysconf(_SC_NPROCESSORS_ONLN), hooks_) {}

std::optional<CostCeiling::Pause> CostMeter::measure(Frame& frame, const std::vector<int64_t>& tab_hook_ns,
                                                     Kernel& kernel, MachineFigures& figures) {
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  const std::string memory = kernel.hooks_faults() ? MachineFigures::read_or_nothing("/proc/vmstat") : "";
  const std::array<int64_t, 3> now{cpu.tv_sec * kSecond + cpu.tv_nsec + kernel.part<Helpers>().cpu_ns(),
                                   kernel.hooks_switches() ? figures.switches() : 0,
                                   number_after(memory, "pgfault ").value_or(0)};
  const std::array<int64_t, 3> before = std::exchange(counters_, now);
  const auto growth = [&](size_t counter) {
    return before.at(counter) != 0 ? std::max<int64_t>(now.at(counter) - before.at(counter), 0) : 0;
  };
  const int64_t switches_ns = hook_cost::of(growth(1), hook_cost::kSwitchNs);
  frame.cost_ns = std::accumulate(tab_hook_ns.begin(), tab_hook_ns.end(),
                                  growth(0) + switches_ns + hook_cost::of(growth(2), hook_cost::kFaultNs));
  // The first frame only tells each tab's state.
  if (before[0] == 0) return std::nullopt;

  std::vector<int64_t> hook_ns;
  hook_ns.reserve(hooks_.size());
  for (const CostCeiling::Hook& hook : hooks_)
    hook_ns.push_back(hook.events == kContextSwitches ? switches_ns : tab_hook_ns[hook.tabs[0]]);
  return ceiling_.judge(frame.interval_ns, frame.cost_ns, hook_ns);
}

}  // namespace kerntop
