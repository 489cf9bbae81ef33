// The worst victims, for frames in which `blame` deals no stall out to culprits.
#include <fmt/core.h>

#include "findings/hangs.hpp"
#include "findings/losses.hpp"
#include "findings/ranking.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

std::string lock_clause(const Frame& frame, const Filter& victim) {
  // A recording from before chains were put into words has no finding about them.
  if (const auto now = largest_path(frame, tabs::kStuck, victim, {"owner", "lock"});
      !now.empty() && is_named(*now[1])) {
    const char* link = now[0]->flag("deadlock") ? " in a deadlock with " : " behind ";
    return ", now on " + now[1]->name + (is_named(*now[0]) ? link + holder_caption(*now[0]) : "");
  }
  const auto ended = largest_path(frame, tabs::kLocks, victim, {"lock", "owner"});
  if (ended.empty() || !is_named(*ended[0])) return {};
  return ", mostly " + ended[0]->name + (is_named(*ended[1]) ? " held by " + holder_caption(*ended[1]) : "");
}

// Such as ", mostly on /srv/index", from whichever other tab knows more; or nothing.
std::string clause_from_other_tabs(const Frame& frame, const Filter& victim, const StallColumn& column) {
  const auto clause = [&](const char* lead, std::string_view tab, const char* level,
                          std::string_view sort = {}) {
    const auto labels = largest_path(frame, tab, victim, {level}, std::string(sort));
    return !labels.empty() && is_named(*labels[0]) ? lead + caption(*labels[0]) : "";
  };
  switch (column.part) {
    case StallPart::cpu:
      return {};
    case StallPart::quota:
    case StallPart::reclaim:
      return clause(" in cgroup ", tabs::kWhy, "cgroup", column.measure);
    case StallPart::lock:
      return lock_clause(frame, victim);
    case StallPart::fault:
      return clause(", mostly on ", tabs::kFaults, "file", "wait_ns");
    default:
      return clause(", now in ", tabs::kStuck, "stack");
  }
}

Finding victim_finding(const Inquiry& inquiry, View& view, View::Row row, const StallColumn& column) {
  const Snapshot& why = view.snapshot();
  const LabelPtr& victim = view.shared_label(row);
  const Value time_ns = view.value(row, column.measure);
  const size_t measure = why.spec->measure(column.measure).value_or(0);
  const auto threads =
      std::ranges::count_if(view.facts(row), [&](uint32_t fact) { return why.values_of(fact)[measure] > 0; });
  const std::string time = format_duration(time_ns);
  const std::string amount = threads > 1 ? fmt::format("{} in {} threads", time, threads)
                                         : fmt::format("{} of {}", time, format_duration(why.interval_ns));
  const Party party = inquiry.party(*victim);
  return {.id = mix(victim->key, hash_text(column.measure)),
          .size = static_cast<double>(time_ns) / static_cast<double>(why.interval_ns),
          .sentence = fmt::format("{} spent {} {}{}", party.words(), amount, column.activity,
                                  clause_from_other_tabs(inquiry.frame, Filter::of_process(victim), column)),
          .lost_ns = time_ns,
          .victims = {party},
          .confirm = victim->pid != 0 ? list_threads_command(std::to_string(victim->pid)) : "",
          .lead = {std::string(tabs::kWhy), Filter::of_process(victim)}};
}

}  // namespace

std::vector<Finding> rules::worst_victims(const Inquiry& inquiry) {
  constexpr size_t kMostVictims = 8;
  std::optional<View> view = inquiry.tab(tabs::kBlame) ? std::nullopt : inquiry.view(tabs::kWhy, {"process"});
  if (!view) return {};
  const auto least_ns =
      std::max<Value>(static_cast<Value>(kFriction * static_cast<double>(view->snapshot().interval_ns)), 1);
  const ToldHangs told(inquiry.found);
  std::vector<Finding> found;
  for (View::Rows rows = view->children(View::kRoot); !rows.empty() && found.size() < kMostVictims &&
                                                      view->value(rows.first, view->query().sort) >= least_ns;
       ++rows.first) {
    for (const StallColumn& column : kStallColumns) {
      const bool may_be_told = column.part == StallPart::lock || column.part == StallPart::other;
      if (view->value(rows.first, column.measure) >= least_ns &&
          !(may_be_told && told.covers(view->label(rows.first).pid, Cause::lock, {})))
        found.push_back(victim_finding(inquiry, *view, rows.first, column));
    }
  }
  return found;
}

}  // namespace kerntop
