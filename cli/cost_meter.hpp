#pragma once

#include <array>

#include "collectors/machine/figures.hpp"
#include "collectors/tab_entry.hpp"
#include "engine/cost_ceiling.hpp"

namespace kerntop {

struct Options;

// Estimates what kerntop costs the machine, and holds that against the ceiling.
class CostMeter {
 public:
  CostMeter(const Options& options, const std::vector<TabEntry>& tabs);

  // Sets the frame's cost, given the time in each tab's own hooks. Returns what is to pause, if anything.
  std::optional<CostCeiling::Pause> measure(Frame& frame, const std::vector<int64_t>& tab_hook_ns,
                                            Kernel& kernel, MachineFigures& figures);

 private:
  std::vector<CostCeiling::Hook> hooks_;
  CostCeiling ceiling_;
  std::array<int64_t, 3> counters_{};  // CPU time, context switches, faults
};

}  // namespace kerntop
