#include <fmt/core.h>

#include "collectors/probes/oom_findings.hpp"
#include "collectors/tabs/why/tab.hpp"
#include "model/headline.hpp"
#include "model/view.hpp"

namespace kerntop {
namespace {

// A stall below this part of the interval is the normal friction of a working machine.
constexpr int64_t kQuietDivisor = 20;

// The largest single part of any process's stall.
struct LargestStall {
  Value time_ns = 0;
  View::Row victim = View::kRoot;
  size_t part = 0;
};

LargestStall largest_stall(View& view) {
  const std::vector<Measure>& measures = view.spec().measures;
  LargestStall largest;
  // Rows come by total stall, which no single part of a row can exceed.
  for (View::Rows rows = view.children(View::kRoot);
       !rows.empty() && view.value(rows.first, view.query().sort) > largest.time_ns; ++rows.first) {
    for (size_t part = 0; part < measures.size(); ++part) {
      const bool is_stall = measures[part].symbol != 0 && !measures[part].explained_by.empty();
      if (is_stall && view.value(rows.first, part) > largest.time_ns)
        largest = {view.value(rows.first, part), rows.first, part};
    }
  }
  return largest;
}

std::string activity(const Measure& stall) {
  if (stall.id == "cpu_wait_ns") return "waiting for a CPU";
  if (stall.id == "throttled_ns") return "throttled by a CPU quota";
  if (stall.id == "lock_wait_ns") return "waiting for kernel locks";
  if (stall.id == "reclaim_ns") return "reclaiming memory";
  if (stall.id == "fault_wait_ns") return "in major faults";
  if (stall.id == "io_wait_ns") return "waiting for I/O";
  return "in D state";
}

std::string stall_evidence(const Frame& frame, const Filter& victim, const Measure& stall) {
  if (stall.id != "throttled_ns" && stall.id != "reclaim_ns") return evidence(frame, victim, stall);
  const auto cgroup = largest_path(frame, "why", victim, {"cgroup"}, stall.id);
  return !cgroup.empty() && is_named(*cgroup[0]) ? " in cgroup " + caption(*cgroup[0]) : "";
}

// Names a victim alone, so it is only for frames in which no other tab deals stalls out to culprits.
std::vector<Finding> worst_victim(const Frame& frame, const Filter& filter) {
  const SnapshotPtr blame = frame.tab("blame");
  if (blame && blame->health.collected() && blame->interval_ns > 0) return {};
  std::optional<View> view = view_of(frame, "why", filter, {"process"});
  if (!view) return {};
  const Snapshot& why = view->snapshot();
  const LargestStall largest = largest_stall(*view);
  if (largest.time_ns == 0 || largest.time_ns < why.interval_ns / kQuietDivisor) return {};

  const Measure& stall = why.spec->measures[largest.part];
  const LabelPtr& victim = view->shared_label(largest.victim);
  const auto facts = view->facts(largest.victim);
  const auto threads = std::count_if(facts.begin(), facts.end(),
                                     [&](uint32_t fact) { return why.values_of(fact)[largest.part] > 0; });
  const std::string time = format_duration(largest.time_ns);
  const std::string amount = threads > 1 ? fmt::format("{} in {} threads", time, threads)
                                         : fmt::format("{} of {}", time, format_duration(why.interval_ns));
  return {{.identity = mix(victim->key, hash_text(stall.id)),
           .victim = victim,
           .sentence = fmt::format("{} spent {} {}{}", caption(*victim), amount, activity(stall),
                                   stall_evidence(frame, Filter::of_process(victim), stall)),
           .lost_ns = largest.time_ns,
           .urgency = static_cast<double>(largest.time_ns) / static_cast<double>(why.interval_ns)}};
}

std::vector<Finding> why_findings(const Frame& frame, const Filter& filter) {
  std::vector<Finding> found = oom_findings(frame.tab("why"), filter);
  for (Finding& finding : worst_victim(frame, filter)) found.push_back(std::move(finding));
  return found;
}

// Work is split as `sched` splits all time on a CPU, since stalls on a CPU are in the kernel.
std::vector<std::pair<std::string, Value>> split_work(const Frame& frame, const Filter& process,
                                                      Value work_ns) {
  std::optional<View> sched = view_of(frame, "sched", process, {});
  const Value run_ns = sched ? sched->value(View::kRoot, "run_ns") : kUnknown;
  const Value system_ns = sched ? sched->value(View::kRoot, "system_ns") : kUnknown;
  if (system_ns < 0 || run_ns < system_ns) return {{"running", work_ns}};
  const Value user_ns = std::min(run_ns - system_ns, work_ns);
  return {{"running in user mode", user_ns}, {"running in the kernel", work_ns - user_ns}};
}

std::vector<Section> explain_time(const Frame& frame, const Filter& process) {
  std::optional<View> view = view_of(frame, "why", process, {});
  if (!view || view->facts(View::kRoot).empty()) return {};
  std::vector<std::pair<std::string, Value>> parts =
      split_work(frame, process, std::max<Value>(view->value(View::kRoot, "work_ns"), 0));
  for (const Measure& measure : view->spec().measures) {
    const Value time_ns = view->value(View::kRoot, measure.id);
    if (measure.symbol == 0 || measure.id == "work_ns" || time_ns <= 0) continue;
    const char* other = measure.id == "idle_ns" ? "idle, or stopped" : "in other stalls";
    const bool named = measure.id != "idle_ns" && measure.id != "other_wait_ns";
    parts.emplace_back(measure.id == "lock_wait_ns" ? "waiting for locks"
                       : named                      ? activity(measure)
                                                    : other,
                       time_ns);
  }
  Value total_ns = 0;
  for (const auto& part : parts) total_ns = saturating_sum(total_ns, part.second);
  Section budget{"Time budget", {}};
  for (const auto& [words, time_ns] : parts)
    budget.lines.push_back(
        fmt::format("{:>7} {:>6}  {}", format_duration(time_ns), format_percent(time_ns, total_ns), words));
  return {std::move(budget)};
}

std::string why_calm(const Frame& frame, const Filter& filter) {
  std::optional<View> view = view_of(frame, "why", filter, {"process"});
  if (!view) return {};
  const Value longest = largest_stall(*view).time_ns;
  const std::string interval = format_duration(view->snapshot().interval_ns);
  if (longest == 0) return fmt::format("Nothing is stalled: no wait was measured in {}", interval);
  return fmt::format("Nothing is stalled: the largest stall was {} in {}", format_duration(longest),
                     interval);
}

}  // namespace

Sentences why_sentences() { return {.findings = why_findings, .calm = why_calm, .explain = explain_time}; }

}  // namespace kerntop
