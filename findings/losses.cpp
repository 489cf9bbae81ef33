#include "findings/losses.hpp"

namespace kerntop {
namespace {

constexpr size_t kMostVictims = 64;
constexpr size_t kMostShares = 6;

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

Loss loss_of(View& view, View::Row victim, View::Row cause) {
  Loss loss{view.shared_label(victim), cause_of(view.label(cause)), view.value(cause, "caused_ns"),
            std::max<Value>(view.value(cause, "victims"), 1)};
  for (View::Rows rows = view.children(cause); !rows.empty() && loss.shares.size() < kMostShares;
       ++rows.first) {
    const View::Row row = rows.first;
    loss.shares.push_back({view.shared_label(row), Culprit::of(view.label(row)),
                           std::clamp<Value>(view.value(row, "caused_ns"), 0, loss.lost_ns),
                           heaviest(view, row, "culprit_cgroup").first, heaviest(view, row, "wait").first,
                           heaviest(view, row, "device").first});
  }
  std::tie(loss.crowd, loss.crowd_ns) = heaviest(view, cause, "culprit_cgroup");
  return loss;
}

}  // namespace

std::vector<Loss> losses(const Inquiry& inquiry, Value least_ns) {
  std::vector<Loss> all;
  std::optional<View> view = inquiry.view(tabs::kBlame, {"process", "cause", "culprit"}, "caused_ns");
  if (!view) return all;
  const auto matters = [&](View::Rows rows) {
    return !rows.empty() && view->value(rows.first, "caused_ns") >= std::max<Value>(least_ns, 1);
  };
  size_t count = 0;
  for (View::Rows victims = view->children(View::kRoot); matters(victims) && count++ < kMostVictims;
       ++victims.first) {
    for (View::Rows causes = view->children(victims.first); matters(causes); ++causes.first)
      all.push_back(loss_of(*view, victims.first, causes.first));
  }
  return all;
}

LargestStall largest_stall(View& why) {
  LargestStall largest;
  // Rows come by total stall, which no single part of a row can exceed.
  for (View::Rows rows = why.children(View::kRoot);
       !rows.empty() && why.value(rows.first, why.query().sort) > largest.time_ns; ++rows.first) {
    for (const StallColumn& column : kStallColumns) {
      if (const Value time_ns = why.value(rows.first, column.measure); time_ns > largest.time_ns)
        largest = {time_ns, rows.first, column.part};
    }
  }
  return largest;
}

}  // namespace kerntop
