#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace kerntop {

// Decides when a storm of events has made kerntop too costly, and which hook is to pause for it.
class CostCeiling {
 public:
  static constexpr int64_t kPauseNs = 10 * kSecond;

  struct Hook {
    std::string events;        // what it counts, such as "context switches"
    std::vector<size_t> tabs;  // those that cannot do without it
    bool exempt = false;
  };
  struct Pause {
    std::vector<size_t> tabs;
    std::string reason;
  };

  // `percent` is of all `cpus`; 0 is no ceiling.
  CostCeiling(double percent, int64_t cpus, std::vector<Hook> hooks);

  // Takes a frame's whole cost, and each hook's part of it. Frames are judged a second at a time.
  std::optional<Pause> judge(int64_t interval_ns, int64_t cost_ns, const std::vector<int64_t>& hook_ns);

 private:
  double percent_;
  int64_t cpus_;
  std::vector<Hook> hooks_;
  int64_t elapsed_ns_ = 0;
  int64_t cost_ns_ = 0;
  std::vector<int64_t> hook_ns_;
};

}  // namespace kerntop
