#include "findings/appetites.hpp"

namespace kerntop {
namespace {

// A service that is starved sleeps little, but it does sleep.
constexpr Value kMostIdlePercentOfHog = 2;
// From make to a compiler, by way of a shell and a driver, with some to spare.
constexpr int kMostGenerations = 8;

uint64_t pid_key(int64_t pid) { return static_cast<uint64_t>(pid); }

}  // namespace

Appetites::Appetites(const Inquiry& inquiry) {
  const SnapshotPtr why = inquiry.tab(tabs::kWhy);
  if (!why) return;
  const auto processes = why->spec->dimension(kProcess);
  const auto work = why->spec->measure("work_ns");
  const auto wait = why->spec->measure("cpu_wait_ns");
  const auto idle = why->spec->measure("idle_ns");
  if (!processes || !work || !wait || !idle) return;

  for (const uint32_t fact : inquiry.filter.select(*why)) {
    const auto time_ns = [&](size_t measure) { return std::max<Value>(why->values_of(fact)[measure], 0); };
    const Value wanted_ns = saturating_sum(time_ns(*work), time_ns(*wait));
    const int32_t pid = why->label(fact, *processes)->pid;
    if (wanted_ns == 0 || pid == 0) continue;
    Appetite& appetite = by_pid_[pid_key(pid)];
    appetite.work_ns = saturating_sum(appetite.work_ns, time_ns(*work));
    appetite.wanted_ns = saturating_sum(appetite.wanted_ns, wanted_ns);
    if (time_ns(*idle) <= wanted_ns / 100 * kMostIdlePercentOfHog)
      appetite.greedy_ns = saturating_sum(appetite.greedy_ns, wanted_ns);
  }

  FlatMap<int64_t> parents;
  std::vector<int64_t> hogs;
  for (const LabelPtr& process : why->labels[*processes]) {
    if (const auto* parent = process->field<int64_t>("ppid")) parents[pid_key(process->pid)] = *parent;
    if (of(*process).is_hog()) hogs.push_back(process->pid);
  }
  for (const int64_t hog : hogs) {
    const int64_t* parent = parents.find(pid_key(hog));
    for (int generation = 0; parent != nullptr && generation < kMostGenerations; ++generation) {
      by_pid_[pid_key(*parent)].leads_hogs = true;
      parent = parents.find(pid_key(*parent));
    }
  }
}

Appetites::Appetite Appetites::of(const Label& process) const {
  const Appetite* known = process.pid != 0 ? by_pid_.find(pid_key(process.pid)) : nullptr;
  return known != nullptr ? *known : Appetite();
}

}  // namespace kerntop
