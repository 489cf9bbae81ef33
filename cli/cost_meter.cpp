#include "cli/cost_meter.hpp"

#include <unistd.h>

#include "base/thread.hpp"
#include "cli/options.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/userspace/helper/helpers.hpp"

namespace kerntop {
namespace {

constexpr double kUsualCeilingPercent = 10;

// 0 is no ceiling. Who names a tab has asked for its cost, unless they give a ceiling too.
double ceiling_percent(const Options& options, const std::vector<TabEntry>& tabs) {
  const bool named = std::ranges::any_of(
      tabs, [&](const TabEntry& tab) { return std::ranges::count(options.tabs, tab.spec->id) != 0; });
  return options.cost_ceiling.value_or(named ? 0 : kUsualCeilingPercent);
}

}  // namespace

CostMeter::CostMeter(const Options& options, const std::vector<TabEntry>& tabs, Kernel& kernel)
    : kernel_(kernel) {
  const double percent = ceiling_percent(options, tabs);
  if (percent == 0) return;
  budget_.emplace(percent / 100 * static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)));
  kernel_.sampling_cpus() = budget_->sampling_cpus();
}

CostMeter::~CostMeter() {
  stopping_ = true;
  wakeup_.signal();
  if (thread_.joinable()) thread_.join();
}

void CostMeter::read_helpers() {
  try {
    helpers_ns_ = kernel_.part<Helpers>().cpu_ns();
  } catch (const Failure&) {
    // Descriptors have run out. A later reading makes up for this one.
  }
}

int64_t CostMeter::own_ns() {
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  return cpu.tv_sec * kSecond + cpu.tv_nsec + helpers_ns_ + kernel_.hooks().standing_ns();
}

int64_t CostMeter::ration() {
  if (!budget_) return -1;
  const std::vector<HookPtr> hooks = kernel_.hooks().leased();
  std::vector<CostBudget::Meter> meters;
  meters.reserve(hooks.size());
  for (const HookPtr& hook : hooks) {
    const Hook::Usage usage = hook->usage();
    meters.push_back({hook->terms().events, usage.spent_ns, usage.attached_ns, hook->terms().shortest_turn_ns,
                      hook->switching_ns()});
  }
  if (wants_turns_.exchange(false)) budget_->lend_turns();
  const CostBudget::Plan plan = budget_->step(monotonic_ns(), own_ns(), kernel_.interval_ns(), meters);
  for (size_t index = 0; index < hooks.size(); ++index) hooks[index]->allow(plan.allowed[index]);
  return plan.lasts_ns;
}

void CostMeter::start() {
  try {
    thread_ = start_thread("budget", [this] {
      for (; !stopping_; wakeup_.clear()) {
        int64_t pause_ns = kSecond;
        try {
          pause_ns = ration();
        } catch (const std::exception&) {
          // Memory has run out. The hooks stay as they are until the next step.
        }
        if (!stopping_) wait_readable({wakeup_.fd()}, pause_ns);
      }
    });
  } catch (const Failure&) {
    // Without a thread, the budget takes a step at each frame.
  }
}

bool CostMeter::finds_new_puzzle(const Frame& frame) {
  // Only `blame` can make a culprit of what a turn sees.
  const SnapshotPtr blame = frame.tab(tabs::kBlame);
  if (!blame || !blame->health.sampled) {
    findings_.reset();
    puzzles_.clear();
    return false;
  }
  if (!findings_) findings_.emplace();
  std::vector<uint64_t> present;
  for (const Finding& finding : findings_->next(frame, {}).findings) {
    if (finding.severity() > Severity::note && finding.culprit.type == CulpritType::unknown)
      present.push_back(finding.id);
  }
  std::sort(present.begin(), present.end());
  const bool any_new = !std::ranges::includes(puzzles_, present);
  puzzles_ = std::move(present);
  return any_new;
}

void CostMeter::measure(Frame& frame) {
  read_helpers();
  const int64_t total_ns = own_ns() + kernel_.hooks().spent_ns();
  const std::optional<int64_t> before_ns = std::exchange(cost_ns_, total_ns);
  frame.cost_ns = std::max<int64_t>(total_ns - before_ns.value_or(total_ns), 0);
  if (!budget_) return;
  // The first frame only tells each tab's state, and what starting cost is not the hooks' to make up for.
  if (!before_ns) return start();
  if (finds_new_puzzle(frame)) wants_turns_ = true;
  if (!thread_.joinable()) ration();
  wakeup_.signal();
}

}  // namespace kerntop
