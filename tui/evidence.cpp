#include "tui/evidence.hpp"

#include <set>

#include "tui/row_text.hpp"

namespace kerntop {
namespace {

using Ids = std::vector<std::string>;

// The tabs that say more about the row, the best first.
Ids explaining_tabs(View& view, View::Row row) {
  // A label may know better than the spec where its evidence is.
  for (size_t dimension = 0; dimension < view.spec().dimensions.size(); ++dimension) {
    if (const auto* ids = of_largest_fact(view, row, dimension)->field<Ids>("explained_by")) return *ids;
  }
  Ids ids;
  Value most = 0;
  for (size_t measure = 0; measure < view.spec().measures.size(); ++measure) {
    if (view.spec().measures[measure].explained_by.empty() || view.value(row, measure) <= most) continue;
    most = view.value(row, measure);
    ids = view.spec().measures[measure].explained_by;
  }
  return ids;
}

// The row's own identity where it is a task. Any other row stands for the processes that it has facts of.
Filter victims_of(const View& view, View::Row row, Filter filter) {
  filter.search.clear();
  filter.focus.reset();
  const auto processes = view.spec().dimension(kProcess);
  if (is_task_dimension(view.dimension(row).id) || !processes) {
    filter.focus = {view.dimension(row).id, view.shared_label(row)};
    return filter;
  }
  std::set<int32_t> pids;
  for (const uint32_t fact : view.facts(row)) pids.insert(view.snapshot().label(fact, *processes)->pid);
  filter.pids.assign(pids.begin(), pids.end());
  return filter;
}

// How much of the interval's waiting a tab has for them; unknown if it has no row at all.
Value time_in(const SnapshotPtr& tab, const Filter& victims) {
  const std::vector<uint32_t> facts = tab ? victims.select(*tab) : std::vector<uint32_t>();
  if (facts.empty()) return kUnknown;
  const auto measure = tab->spec->wait_measure();
  Value sum_ns = 0;
  for (const uint32_t fact : facts) {
    const Value time_ns = measure ? std::max<Value>(tab->values_of(fact)[*measure], 0) : 0;
    const bool is_age = measure && !tab->spec->measures[*measure].is_counter();
    sum_ns = saturating_sum(sum_ns, is_age ? std::min(time_ns, tab->interval_ns) : time_ns);
  }
  return sum_ns;
}

}  // namespace

Lead lead_from(const Frame& frame, View& view, View::Row row, const Filter& filter) {
  Ids ids = explaining_tabs(view, row);
  if (ids.empty()) return {};
  // Where none of those has the time, a tab that has all of each thread's time does.
  for (const SnapshotPtr& tab : frame.tabs) {
    if (tab->spec->stacked() && tab->spec->id != view.spec().id) ids.push_back(tab->spec->id);
  }
  Lead lead{{}, victims_of(view, row, filter)};
  const Value enough_ns = std::max<Value>(view.value(row, view.spec().wait_measure().value_or(0)), 0) / 2;
  Value most_ns = kUnknown;
  for (const std::string& id : ids) {
    const Value time_ns = time_in(frame.tab(id), lead.filter);
    if (time_ns > most_ns) lead.tab = id;
    most_ns = std::max(most_ns, time_ns);
    if (most_ns >= enough_ns) break;
  }
  // What the culprit did meanwhile is part of the evidence.
  const int32_t culprit = view.label(row).pid;
  if (!lead.filter.focus && culprit != 0 && std::ranges::count(lead.filter.pids, culprit) == 0)
    lead.filter.pids.push_back(culprit);
  return lead;
}

}  // namespace kerntop
