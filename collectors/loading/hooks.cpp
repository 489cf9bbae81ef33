#include "collectors/loading/hooks.hpp"

#include <unistd.h>

#include <ctime>
#include <utility>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/thread.hpp"
#include "collectors/loading/hook_costs.hpp"

namespace kerntop {

void Hook::read_meter() {
  if (!attached_ || !terms_.spent_ns) return;
  int64_t reading_ns = 0;
  try {
    reading_ns = terms_.spent_ns();
  } catch (const std::exception&) {
    // Descriptors or memory have run out, which must not keep the hook on. A later reading covers this one.
    return;
  }
  const int64_t now_ns = monotonic_ns();
  // A meter that cannot be read gives 0.
  const int64_t spent_ns = reading_ns_ < 0 ? 0 : std::max<int64_t>(reading_ns - reading_ns_, 0);
  reading_ns_ = reading_ns < reading_ns_ ? -1 : reading_ns;
  add_usage({spent_ns, now_ns - std::exchange(read_at_ns_, now_ns)});
}

void Hook::add_usage(const Usage& priced) {
  static const int64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  const int64_t spent_ns = hook_cost::with_cache_misses(priced.spent_ns, priced.attached_ns, cpus);
  usage_.spent_ns += spent_ns;
  usage_.attached_ns += priced.attached_ns;
  all_.spent_ns_ += spent_ns;
}

void Hook::charge(const Usage& usage) {
  const std::lock_guard lock(meter_mutex_);
  add_usage(usage);
}

Hook::Usage Hook::usage() {
  const std::lock_guard lock(meter_mutex_);
  read_meter();
  return usage_;
}

int64_t Hook::detached_ns(int64_t now_ns) {
  const std::lock_guard lock(meter_mutex_);
  return detached_before_ns_ + (attached_ ? 0 : now_ns - detached_at_ns_);
}

void Hook::attach() {
  const int64_t reading_ns = terms_.spent_ns ? terms_.spent_ns() : 0;
  try {
    terms_.attach();
  } catch (const Failure&) {
    terms_.detach();
    throw;
  }
  const std::lock_guard lock(meter_mutex_);
  reading_ns_ = reading_ns;
  read_at_ns_ = monotonic_ns();
  detached_before_ns_ += read_at_ns_ - detached_at_ns_;
  attached_ = true;
}

void Hook::detach() {
  {
    const std::lock_guard lock(meter_mutex_);
    read_meter();
    detached_at_ns_ = monotonic_ns();
    attached_ = false;
  }
  try {
    terms_.detach();
  } catch (const std::exception&) {
    // Descriptors or memory have run out. The programs are off, and what they left open heals as after a
    // missed event.
  }
}

void Hook::allow(bool allowed) {
  const std::lock_guard lock(switch_mutex_);
  if (!leased() || allowed == attached_) return;
  const int64_t began_ns = thread_cpu_ns();
  try {
    allowed ? attach() : detach();
  } catch (const Failure&) {
    // Its tabs stay sampled, and the budget's next step tries again.
  }
  (allowed ? attaching_ns_ : detaching_ns_) = thread_cpu_ns() - began_ns;
}

void Hook::add_lease() {
  const std::lock_guard lock(switch_mutex_);
  if (leases_++ != 0) return;
  try {
    attach();
  } catch (const Failure&) {
    --leases_;
    throw;
  }
}

void Hook::end_lease() {
  const std::lock_guard lock(switch_mutex_);
  if (--leases_ == 0 && attached_) detach();
}

void Hook::mark_sampled(Health& health) const {
  if (std::exchange(health.sampled, true) || !health.note.empty()) return;
  health.note =
      fmt::format("figures are sampled, because a hook on all {} would pass --cost-ceiling", terms_.events);
}

HookCoverage::HookCoverage(HookPtr hook)
    : hook_(std::move(hook)), taken_ns_(monotonic_ns()), detached_ns_(hook_->detached_ns(taken_ns_)) {}

double HookCoverage::take() {
  // The edge of a turn may reach into an interval. What it saw would be stretched too far.
  constexpr int64_t kShortestGlimpseNs = 5 * kMillisecond;
  const int64_t now_ns = monotonic_ns();
  const int64_t length_ns = now_ns - std::exchange(taken_ns_, now_ns);
  const int64_t total_ns = hook_->detached_ns(now_ns);
  const int64_t missed_ns = total_ns - std::exchange(detached_ns_, total_ns);
  if (missed_ns <= 0) return 1;
  if (length_ns - missed_ns < kShortestGlimpseNs) return 0;
  return static_cast<double>(length_ns - missed_ns) / static_cast<double>(length_ns);
}

double HookCoverage::take(Health& health) {
  const double coverage = take();
  if (coverage < 1) hook_->mark_sampled(health);
  return coverage;
}

HookPtr HookLease::leased(HookPtr hook) {
  hook->add_lease();
  return hook;
}

HookLease::HookLease(HookPtr hook) : hook_(leased(std::move(hook))) {}

HookPtr Hooks::add(Hook::Terms terms) {
  auto hook = std::make_shared<Hook>(*this, std::move(terms));
  const std::lock_guard lock(mutex_);
  std::erase_if(hooks_, std::mem_fn(&std::weak_ptr<Hook>::expired));
  hooks_.push_back(hook);
  return hook;
}

std::vector<HookPtr> Hooks::leased() {
  const std::lock_guard lock(mutex_);
  std::vector<HookPtr> found;
  for (const auto& each : hooks_) {
    if (HookPtr hook = each.lock(); hook && hook->leased()) found.push_back(std::move(hook));
  }
  return found;
}

bool Hooks::is_leased(std::string_view events) {
  return std::ranges::any_of(leased(), [&](const HookPtr& hook) { return hook->terms().events == events; });
}

int64_t Hooks::spent_ns() {
  for (const HookPtr& hook : leased()) hook->usage();
  return spent_ns_;
}

void Hooks::add_standing(std::function<int64_t()> spent_ns) {
  const std::lock_guard lock(mutex_);
  standing_.push_back(std::move(spent_ns));
}

int64_t Hooks::standing_ns() {
  const std::lock_guard lock(mutex_);
  int64_t total_ns = 0;
  for (const auto& spent_ns : standing_) total_ns += spent_ns();
  return total_ns;
}

}  // namespace kerntop
