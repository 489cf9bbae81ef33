#pragma once

#include <thread>

#include "collectors/tab_entry.hpp"
#include "engine/cost_budget.hpp"
#include "findings/findings.hpp"

namespace kerntop {

struct Options;

// Estimates what kerntop costs the machine, and keeps that within --cost-ceiling. Hooks are attached and
// detached by a thread of its own, since that can wait for a lock that a stalled task holds.
class CostMeter {
 public:
  CostMeter(const Options& options, const std::vector<TabEntry>& tabs, Kernel& kernel);
  CostMeter(const CostMeter&) = delete;
  CostMeter& operator=(const CostMeter&) = delete;
  ~CostMeter();

  // Sets the frame's cost.
  void measure(Frame& frame);

 private:
  void read_helpers();
  // What no budget can turn off.
  int64_t own_ns();
  void start();
  // Returns how soon it is to be called again.
  int64_t ration();
  // Whether a finding has no culprit, and the previous frame did not have it.
  bool finds_new_puzzle(const Frame& frame);

  Kernel& kernel_;
  std::optional<CostBudget> budget_;
  std::optional<int64_t> cost_ns_;  // until the last frame
  std::optional<Findings> findings_;
  std::vector<uint64_t> puzzles_;
  std::atomic<int64_t> helpers_ns_{0};
  std::atomic<bool> wants_turns_{false};
  std::atomic<bool> stopping_{false};
  Wakeup wakeup_;
  std::thread thread_;
};

}  // namespace kerntop
