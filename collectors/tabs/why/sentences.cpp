#include <fmt/core.h>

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

// Names a victim alone, so it is the headline only where no other tab knows the culprit.
std::vector<Finding> why_findings(const Frame& frame, const Filter& filter) {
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

Sentences why_sentences() { return {.findings = why_findings, .calm = why_calm}; }

}  // namespace kerntop
