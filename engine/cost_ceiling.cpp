#include "engine/cost_ceiling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace kerntop {

CostCeiling::CostCeiling(double percent, int64_t cpus, std::vector<Hook> hooks)
    : percent_(percent), cpus_(cpus), hooks_(std::move(hooks)), hook_ns_(hooks_.size()) {}

std::optional<CostCeiling::Pause> CostCeiling::judge(int64_t interval_ns, int64_t cost_ns,
                                                     const std::vector<int64_t>& hook_ns) {
  elapsed_ns_ += interval_ns;
  cost_ns_ += cost_ns;
  for (size_t hook = 0; hook < hooks_.size(); ++hook)
    hook_ns_[hook] += hooks_[hook].exempt ? 0 : hook_ns[hook];
  if (elapsed_ns_ < kSecond * 9 / 10 || hooks_.empty()) return std::nullopt;

  const auto machine_ns = static_cast<double>(std::exchange(elapsed_ns_, 0) * cpus_);
  const double whole = 100 * static_cast<double>(std::exchange(cost_ns_, 0)) / machine_ns;
  const auto costliest = std::max_element(hook_ns_.begin(), hook_ns_.end());
  const Hook& hook = hooks_[static_cast<size_t>(costliest - hook_ns_.begin())];
  const double part = 100 * static_cast<double>(*costliest) / machine_ns;
  std::fill(hook_ns_.begin(), hook_ns_.end(), 0);
  // To pause a hook that costs next to nothing would only blind a tab.
  if (percent_ == 0 || whole <= percent_ || part < whole / 4) return std::nullopt;
  return Pause{hook.tabs,
               fmt::format("it is paused for {} s, because {} took kerntop's cost to {:.1f}% of the "
                           "machine, past its --cost-ceiling of {:g}%",
                           kPauseNs / kSecond, hook.events, whole, percent_)};
}

}  // namespace kerntop
