#include "collectors/tabs/blame/verdicts.hpp"

namespace kerntop {
namespace {

constexpr size_t kMostVictims = 64;
constexpr size_t kMostGuilts = 6;

// The label at a level that has the most of a row's time, and that time.
std::pair<LabelPtr, Value> heaviest(View& view, View::Row row, std::string_view level) {
  const Snapshot& facts = view.snapshot();
  const auto dimension = facts.spec->dimension(level);
  std::pair<LabelPtr, Value> best{none_label(), 0};
  if (!dimension) return best;
  FlatMap<Value> sums;
  for (const uint32_t fact : view.facts(row)) {
    Value& sum = sums[facts.ref(fact, *dimension)];
    sum = saturating_sum(sum, std::max<Value>(facts.values_of(fact)[view.query().sort], 0));
    if (sum > best.second) best = {facts.label(fact, *dimension), sum};
  }
  return best;
}

Verdict verdict_on(View& view, View::Row victim, View::Row cause) {
  Verdict verdict{view.shared_label(victim), heaviest(view, victim, kContainer).first,
                  view.shared_label(cause), view.value(cause, "caused_ns"),
                  std::max<Value>(view.value(cause, "victims"), 1)};
  for (View::Rows rows = view.children(cause); !rows.empty() && verdict.guilts.size() < kMostGuilts;
       ++rows.first) {
    const View::Row row = rows.first;
    verdict.guilts.push_back({view.shared_label(row),
                              std::clamp<Value>(view.value(row, "caused_ns"), 0, verdict.lost_ns),
                              heaviest(view, row, "culprit_cgroup").first, heaviest(view, row, "wait").first,
                              heaviest(view, row, "device").first});
  }
  std::tie(verdict.crowd, verdict.crowd_ns) = heaviest(view, cause, "culprit_cgroup");
  return verdict;
}

}  // namespace

std::vector<Verdict> verdicts(const Frame& frame, const Filter& filter, Value least_ns) {
  std::vector<Verdict> all;
  std::optional<View> view = view_of(frame, "blame", filter, {"process", "cause", "culprit"}, "caused_ns");
  if (!view) return all;
  const auto matters = [&](View::Rows rows) {
    return !rows.empty() && view->value(rows.first, "caused_ns") >= std::max<Value>(least_ns, 1);
  };
  size_t count = 0;
  for (View::Rows victims = view->children(View::kRoot); matters(victims) && count++ < kMostVictims;
       ++victims.first) {
    for (View::Rows causes = view->children(victims.first); matters(causes); ++causes.first)
      all.push_back(verdict_on(*view, victims.first, causes.first));
  }
  return all;
}

}  // namespace kerntop
