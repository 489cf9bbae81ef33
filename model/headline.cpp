#include "model/headline.hpp"

#include <fmt/core.h>

#include "model/units.hpp"
#include "model/view.hpp"

namespace kerntop {
namespace {

// A stall below this part of the interval is the normal friction of a working machine.
constexpr int64_t kQuietDivisor = 20;

// The labels of the largest row at each level, or nothing.
std::vector<LabelPtr> largest(const Frame& frame, const char* tab_id, const Filter& filter,
                              const std::vector<std::string>& levels, const std::string& sort = {}) {
  const SnapshotPtr tab = frame.tab(tab_id);
  if (!tab || !tab->spec->resolve(levels)) return {};
  View view(tab, Preferences{filter, levels, sort, 0, 0}.query_for(*tab->spec));
  std::vector<LabelPtr> labels;
  for (View::Rows rows = view.children(View::kRoot); !rows.empty(); rows = view.children(rows.first)) {
    labels.push_back(view.shared_label(rows.first));
  }
  return labels;
}

bool is_named(const LabelPtr& label) { return label->key > unknown_label()->key; }

std::string holder(const Label& owner) {
  return fmt::format("{} {}{}", owner.name, owner.tid, owner.flag("certain") ? "" : " (a guess)");
}

std::string lock_evidence(const Frame& frame, const Filter& victim) {
  if (const auto now = largest(frame, "stuck", victim, {"owner", "lock"}); !now.empty() && is_named(now[1])) {
    const std::string text = ", now on " + now[1]->name;
    if (now[0]->flag("deadlock")) return text + " in a deadlock with " + holder(*now[0]);
    return is_named(now[0]) ? text + " behind " + holder(*now[0]) : text;
  }
  const auto ended = largest(frame, "locks", victim, {"lock", "owner"});
  if (ended.empty() || !is_named(ended[0])) return {};
  return ", mostly " + ended[0]->name + (is_named(ended[1]) ? " held by " + holder(*ended[1]) : "");
}

// A process can keep its own threads from a CPU, but a lone thread cannot be in its own way.
std::string cpu_evidence(const SnapshotPtr& why, const Label& victim) {
  View view(why, Preferences{{}, {"process"}, "work_ns", 0, 0}.query_for(*why->spec));
  const char* which = "";
  for (View::Rows rows = view.children(View::kRoot); !rows.empty(); ++rows.first) {
    const auto facts = view.facts(rows.first);
    const size_t work = view.query().sort;
    const auto workers = std::count_if(facts.begin(), facts.end(),
                                       [&](uint32_t fact) { return why->values_of(fact)[work] > 0; });
    if (workers == 0 || !is_named(view.shared_label(rows.first))) break;
    if (workers > 1 || view.key(rows.first) != victim.key)
      return fmt::format("; the busiest {}process watched was {}", which, caption(view.label(rows.first)));
    which = "other ";
  }
  return {};
}

std::string evidence(const Frame& frame, const Filter& victim, const std::string& stall) {
  const auto first = [&](const char* lead, const char* tab, const char* level, const std::string& sort) {
    const auto labels = largest(frame, tab, victim, {level}, sort);
    return !labels.empty() && is_named(labels[0]) ? lead + caption(*labels[0]) : std::string();
  };
  if (stall == "lock_wait_ns") return lock_evidence(frame, victim);
  if (stall == "fault_wait_ns") return first(", mostly on ", "faults", "file", "wait_ns");
  if (stall == "cpu_wait_ns") return cpu_evidence(frame.tab("why"), *victim.focus->label);
  if (stall == "throttled_ns" || stall == "reclaim_ns") return first(" in cgroup ", "why", "cgroup", stall);
  return first(", now in ", "stuck", "stack", {});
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

}  // namespace

std::string headline(const Frame& frame, const Filter& filter) {
  const SnapshotPtr why = frame.tab("why");
  if (!why || !why->health.collected() || why->interval_ns == 0) return {};
  View view(why, Preferences{filter, {"process"}, {}, 0, 0}.query_for(*why->spec));
  const std::vector<Measure>& measures = why->spec->measures;

  Value longest = 0;
  View::Row victim = View::kRoot;
  size_t stall = 0;
  // Rows come by total stall, which no single part of a row can exceed.
  for (View::Rows rows = view.children(View::kRoot);
       !rows.empty() && view.value(rows.first, view.query().sort) > longest; ++rows.first) {
    for (size_t measure = 0; measure < measures.size(); ++measure) {
      if (measures[measure].explained_by.empty() || view.value(rows.first, measure) <= longest) continue;
      longest = view.value(rows.first, measure);
      victim = rows.first;
      stall = measure;
    }
  }
  const std::string interval = format_duration(why->interval_ns);
  if (longest == 0) return fmt::format("Nothing is stalled: no wait was measured in {}.", interval);
  if (longest < why->interval_ns / kQuietDivisor) {
    return fmt::format("Nothing is stalled: the largest stall was {} in {}.", format_duration(longest),
                       interval);
  }

  const auto facts = view.facts(victim);
  const auto threads = std::count_if(facts.begin(), facts.end(),
                                     [&](uint32_t fact) { return why->values_of(fact)[stall] > 0; });
  Filter only_victim;
  only_victim.focus = {"process", view.shared_label(victim)};
  const std::string amount = threads > 1 ? fmt::format("{} in {} threads", format_duration(longest), threads)
                                         : fmt::format("{} of {}", format_duration(longest), interval);
  return fmt::format("{} spent {} {}{}.", caption(view.label(victim)), amount, activity(measures[stall]),
                     evidence(frame, only_victim, measures[stall].id));
}

}  // namespace kerntop
