#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace kerntop {

// Shares --cost-ceiling out among the hooks. Those that cost less than an even share stay attached. The
// others save their shares up, and spend them in short turns.
class CostBudget {
 public:
  // Running totals.
  struct Meter {
    std::string hook;
    int64_t spent_ns = 0;
    int64_t attached_ns = 0;
    int64_t shortest_turn_ns = 0;
    int64_t switching_ns = 0;  // no total: what it last took to attach and detach it
  };
  struct Plan {
    std::vector<bool> allowed;  // for each meter
    int64_t lasts_ns = 0;       // until the next step, at most
  };

  // `cpus` is how many CPUs' worth of time kerntop may cost, such as 0.2.
  explicit CostBudget(double cpus) : cpus_(cpus) {}

  // `own_ns` is kerntop's own CPU time so far. Turns come often enough for each interval to have one, if the
  // budget allows that.
  Plan step(int64_t now_ns, int64_t own_ns, int64_t interval_ns, const std::vector<Meter>& meters);
  // Has the next step lend a turn to each hook that is waiting for one, to be paid back from later turns.
  void lend_turns() { lending_ = true; }
  // What is left for walks that stand in for hooks, in CPUs.
  [[nodiscard]] double sampling_cpus() const;

 private:
  struct Account {
    Meter seen;
    double rate = 0;       // in CPUs, as of its latest turn
    double credit_ns = 0;  // what it may spend
    double debt_ns = 0;    // what it was lent
    bool allowed = true;
  };

  // The most that a hook gets, in CPUs, once the cheaper ones have what they need.
  [[nodiscard]] double even_share(double available) const;
  void lend(Account& account, double share) const;

  double cpus_;
  std::map<std::string, Account> accounts_;
  int64_t stepped_ns_ = 0;
  int64_t own_ns_ = 0;
  double own_rate_ = 0;
  bool lending_ = false;
};

}  // namespace kerntop
