#include "engine/cost_budget.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

// Hooks that cost a steady part of a CPU while they are attached.
struct Rationed {
  CostBudget budget{0.01};
  std::vector<double> rates;
  std::vector<CostBudget::Meter> meters;
  std::vector<bool> allowed;
  int64_t now_ns = kSecond;
  int64_t own_ns = 0;
  double own_rate = 0;
  int64_t longest_wait_ns = 0;  // of the last hook, for a turn

  explicit Rationed(std::vector<double> hook_rates) : rates(std::move(hook_rates)) {
    meters.reserve(rates.size());
    for (size_t hook = 0; hook < rates.size(); ++hook)
      meters.push_back({std::to_string(hook), 0, 0, 20 * kMillisecond});
  }

  // Returns the part of that time for which each was attached.
  std::vector<double> run(int64_t length_ns) {
    std::vector<double> parts(rates.size());
    int64_t waited_ns = longest_wait_ns = 0;
    for (const int64_t end_ns = now_ns + length_ns; now_ns < end_ns;) {
      const CostBudget::Plan plan = budget.step(now_ns, own_ns, 5 * kSecond, meters);
      const auto step_ns = static_cast<double>(plan.lasts_ns);
      allowed = plan.allowed;
      now_ns += plan.lasts_ns;
      own_ns += static_cast<int64_t>(own_rate * step_ns);
      waited_ns = allowed.back() ? 0 : waited_ns + plan.lasts_ns;
      longest_wait_ns = std::max(longest_wait_ns, waited_ns);
      for (size_t hook = 0; hook < rates.size(); ++hook) {
        if (!allowed[hook]) continue;
        meters[hook].attached_ns += plan.lasts_ns;
        meters[hook].spent_ns += static_cast<int64_t>(rates[hook] * step_ns);
        parts[hook] += step_ns / static_cast<double>(length_ns);
      }
    }
    return parts;
  }
};

bool is_near(double value, double wanted) { return value > wanted * 0.9 && value < wanted * 1.1; }

}  // namespace

TEST_CASE("hooks that fit into the budget never come off") {
  Rationed hooks({0.001, 0.008});
  for (const double part : hooks.run(60 * kSecond)) CHECK(part >= 0.999);
}

TEST_CASE("costly hooks share what kerntop and the cheap hooks leave, and get a turn in each interval") {
  Rationed hooks({0.001, 0.05, 0.4});
  hooks.own_rate = 0.003;
  hooks.run(120 * kSecond);
  const std::vector<double> parts = hooks.run(300 * kSecond);
  CHECK(parts[0] >= 0.999);
  CHECK(is_near(parts[1] * 0.05, 0.003));
  CHECK(is_near(parts[2] * 0.4, 0.003));
  CHECK(hooks.longest_wait_ns < 5 * kSecond);
}

TEST_CASE("a hook stays on again once its storm is over") {
  Rationed hooks({0.5});
  hooks.run(2 * kSecond);
  CHECK(!hooks.allowed[0]);
  hooks.rates[0] = 0.001;
  hooks.run(16 * kSecond);
  CHECK(hooks.run(10 * kSecond)[0] >= 0.999);
}

TEST_CASE("a new finding gets a turn at once, and however many there are the budget holds over time") {
  Rationed hooks({0.1});
  hooks.run(60 * kSecond);
  while (hooks.allowed[0]) hooks.run(1);
  hooks.budget.lend_turns();
  CHECK(hooks.run(kSecond)[0] >= 0.999);
  double parts = 0;
  for (int finding = 0; finding < 400; ++finding) {
    hooks.budget.lend_turns();
    parts += hooks.run(5 * kSecond)[0];
  }
  CHECK(is_near(parts / 400 * 0.1, 0.01));
}

}  // namespace kerntop
