#include "engine/cost_budget.hpp"

#include <algorithm>
#include <utility>

namespace kerntop {
namespace {

// A storm of events runs for no longer than this before the budget sees it.
constexpr int64_t kLongestStepNs = 250 * kMillisecond;
constexpr int64_t kShortestStepNs = 5 * kMillisecond;
// Frames make kerntop's own CPU time come in bursts, so it is averaged over this long.
constexpr double kOwnTimeSpanNs = 20.0 * kSecond;
// However much kerntop itself takes, hooks get this part: to starve cheap ones would blind tabs for nothing.
constexpr double kLeastPartForHooks = 0.25;
constexpr double kPartForSampling = 1.0 / 3;
// A hook gets turns this many times an interval, so that none goes without. Each turn costs some walks.
constexpr double kTurnsPerInterval = 1.25;
constexpr double kShortestCycleNs = kSecond;
constexpr double kLongestCycleNs = 10.0 * kSecond;
// What the onset of a storm overspends is paid back for this long at most. The storm may be over by then.
constexpr double kLongestOverdraftNs = 10.0 * kSecond;
// A lent turn lasts this long, if the hook's share of that much time covers it.
constexpr double kLentTurnNs = kSecond;
constexpr double kLongestLoanNs = 60.0 * kSecond;

}  // namespace

double CostBudget::sampling_cpus() const { return cpus_ * kPartForSampling; }

double CostBudget::even_share(double available) const {
  std::vector<double> rates;
  rates.reserve(accounts_.size());
  for (const auto& [hook, account] : accounts_) rates.push_back(account.rate);
  std::sort(rates.begin(), rates.end());
  for (size_t index = 0; index + 1 < rates.size(); ++index) {
    const double share = available / static_cast<double>(rates.size() - index);
    if (rates[index] > share) return share;
    available -= rates[index];
  }
  return available;
}

void CostBudget::lend(Account& account, double share) const {
  if (!lending_ || account.rate <= share) return;
  // Half of the room at most, so that the next finding gets a turn too.
  const double loan_ns = std::min(account.rate * kLentTurnNs, (share * kLongestLoanNs - account.debt_ns) / 2);
  if (loan_ns < account.rate * static_cast<double>(account.seen.shortest_turn_ns)) return;
  account.debt_ns += loan_ns - std::min(account.credit_ns, 0.0);
  account.credit_ns = std::max(account.credit_ns, 0.0) + loan_ns;
  account.allowed = true;
}

CostBudget::Plan CostBudget::step(int64_t now_ns, int64_t own_ns, int64_t interval_ns,
                                  const std::vector<Meter>& meters) {
  const auto elapsed_ns = static_cast<double>(stepped_ns_ != 0 ? now_ns - stepped_ns_ : 0);
  const auto used_ns = static_cast<double>(stepped_ns_ != 0 ? own_ns - own_ns_ : 0);
  stepped_ns_ = now_ns;
  own_ns_ = own_ns;
  own_rate_ = (own_rate_ * kOwnTimeSpanNs + used_ns) / (kOwnTimeSpanNs + elapsed_ns);

  std::map<std::string, Account> present;
  for (const Meter& meter : meters) {
    const auto known = accounts_.find(meter.hook);
    // A tab that is opened again may bring a new hook by the old name.
    const bool goes_on = known != accounts_.end() && known->second.seen.attached_ns <= meter.attached_ns;
    Account account = goes_on ? known->second : Account{meter};
    const auto spent_ns = static_cast<double>(meter.spent_ns - account.seen.spent_ns);
    const int64_t attached_ns = meter.attached_ns - account.seen.attached_ns;
    // A shorter reading says little of the rate, so it is left to be a part of the next.
    if (attached_ns >= kShortestStepNs) {
      account.rate = spent_ns / static_cast<double>(attached_ns);
      account.credit_ns -= spent_ns;
      account.seen = meter;
    }
    present[meter.hook] = account;
  }
  accounts_ = std::move(present);

  const double share = even_share(std::max(cpus_ - own_rate_, cpus_ * kLeastPartForHooks));
  const double cycle_ns =
      std::clamp(static_cast<double>(interval_ns) / kTurnsPerInterval, kShortestCycleNs, kLongestCycleNs);
  Plan plan{{}, kLongestStepNs};
  plan.allowed.reserve(meters.size());
  for (const Meter& meter : meters) {
    Account& account = accounts_[meter.hook];
    const double income_ns = share * elapsed_ns;
    const double repaid_ns = std::min(account.debt_ns, income_ns / 2);
    account.debt_ns -= repaid_ns;
    account.credit_ns = std::max(account.credit_ns + income_ns - repaid_ns, -share * kLongestOverdraftNs);
    lend(account, share);
    if (account.rate <= share) {
      // What a cheap hook saves lets it ride out a burst.
      account.credit_ns = std::clamp(account.credit_ns, 0.0, share * cycle_ns);
      account.allowed = true;
    } else {
      // It earns during a turn too, and a whole cycle is a turn and a wait.
      const double drain = account.rate - share;
      const double turn_ns =
          std::max(cycle_ns * share / account.rate, static_cast<double>(meter.shortest_turn_ns));
      // A turn is at least worth its attaching and detaching, which it pays for when it ends.
      const auto switching_ns = static_cast<double>(meter.switching_ns);
      const double needed_ns =
          account.allowed ? drain * kShortestStepNs : std::max(drain * turn_ns, switching_ns);
      if (account.allowed && account.credit_ns < needed_ns) account.credit_ns -= switching_ns;
      account.allowed = account.credit_ns >= needed_ns;
      if (account.allowed)
        plan.lasts_ns =
            static_cast<int64_t>(std::min(static_cast<double>(plan.lasts_ns), account.credit_ns / drain));
    }
    plan.allowed.push_back(account.allowed);
  }
  lending_ = false;
  return plan;
}

}  // namespace kerntop
