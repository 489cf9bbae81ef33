#include "findings/losses.hpp"

#include "model/builder.hpp"

namespace kerntop {
namespace {

constexpr size_t kMostVictims = 64;
constexpr size_t kMostShares = 6;
constexpr int64_t kRecentNs = 5 * kSecond;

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
  Loss loss{view.shared_label(victim),      cause_of(view.label(cause)),
            view.value(cause, "caused_ns"), std::max<Value>(view.value(cause, "victims"), 1),
            view.snapshot().interval_ns,    heaviest(view, cause, "cgroup").first};
  for (View::Rows rows = view.children(cause); !rows.empty() && loss.shares.size() < kMostShares;
       ++rows.first) {
    const View::Row row = rows.first;
    loss.shares.push_back(
        {view.shared_label(row), Culprit::of(view.label(row)),
         std::clamp<Value>(view.value(row, "caused_ns"), 0, std::max<Value>(loss.lost_ns, 0)),
         heaviest(view, row, "culprit_cgroup").first, heaviest(view, row, "wait").first,
         heaviest(view, row, "device").first, heaviest(view, row, "lock_site").first});
  }
  std::tie(loss.crowd, loss.crowd_ns) = heaviest(view, cause, "culprit_cgroup");
  return loss;
}

// Adds the facts of these victims, with their threads as one.
void add_facts_of(const FlatMap<bool>& victims, const Snapshot& tab, const Filter& filter,
                  SnapshotBuilder& into) {
  const auto task = tab.spec->resolve({"process", "cgroup"});
  const auto caused = tab.spec->measure("caused_ns");
  if (!task || !caused) return;
  std::vector<size_t> levels;
  std::vector<NamedLabel> labels;
  for (size_t level = 0; level < tab.spec->dimensions.size(); ++level) {
    const std::string& id = tab.spec->dimensions[level].id;
    if (is_task_dimension(id)) continue;
    levels.push_back(level);
    labels.push_back({Id(id), nullptr});
  }
  for (const uint32_t fact : filter.select(tab)) {
    const LabelPtr& process = tab.label(fact, (*task)[0]);
    if (victims.find(process->key) == nullptr) continue;
    for (size_t index = 0; index < levels.size(); ++index)
      labels[index].label = tab.label(fact, levels[index]);
    const NamedValue time{"caused_ns", tab.values_of(fact)[*caused]};
    into.add_all({.process = process, .cgroup = tab.label(fact, (*task)[1])}, labels, {&time, 1});
  }
}

// Null if there is nothing but the present.
SnapshotPtr recent_facts(const Inquiry& inquiry, const Snapshot& present, const FlatMap<bool>& victims) {
  SnapshotBuilder builder(present.spec);
  int64_t span_ns = 0;
  for (const Past::Entry& entry : inquiry.past.of(tabs::kBlame)) {
    const bool is_recent =
        entry.time_ns < inquiry.frame.time_ns && inquiry.frame.time_ns - entry.time_ns < kRecentNs;
    if (!is_recent || entry.snapshot->interval_ns <= 0 || !entry.snapshot->spec->same_columns(*present.spec))
      continue;
    add_facts_of(victims, *entry.snapshot, inquiry.filter, builder);
    span_ns = saturating_sum(span_ns, entry.snapshot->interval_ns);
  }
  if (span_ns == 0) return nullptr;
  add_facts_of(victims, present, inquiry.filter, builder);
  return builder.finish(saturating_sum(span_ns, present.interval_ns));
}

// A process that has stopped holding the victim up is accused no longer. A limit may pause and go on.
void keep_present_culprits(Loss& lately, const Loss& present) {
  std::erase_if(lately.shares, [&](const Share& share) {
    const bool has_left = share.label->pid != 0 && !lately.is_own(share) &&
                          std::ranges::none_of(present.shares, [&](const Share& now) {
                            return now.label->pid == share.label->pid;
                          });
    if (has_left) lately.lost_ns -= std::min(share.caused_ns, lately.lost_ns);
    return has_left;
  });
  if (lately.crowd->key != present.crowd->key) lately.crowd = none_label();
  lately.crowd_ns = std::min(lately.crowd_ns, lately.lost_ns);
}

}  // namespace

std::vector<Loss> recent_losses(const Inquiry& inquiry, const std::vector<Loss>& present) {
  FlatMap<bool> victims;
  for (const Loss& loss : present) victims[loss.victim->key] = true;
  const SnapshotPtr tab = inquiry.tab(tabs::kBlame);
  const SnapshotPtr facts = tab ? recent_facts(inquiry, *tab, victims) : nullptr;
  std::optional<View> view =
      facts ? view_of(Frame{.tabs = {facts}}, tabs::kBlame, {}, {"process", "cause", "culprit"}, "caused_ns")
            : std::nullopt;
  std::vector<Loss> all = present;
  if (!view) return all;
  for (View::Rows rows = view->children(View::kRoot); !rows.empty(); ++rows.first) {
    for (View::Rows causes = view->children(rows.first); !causes.empty(); ++causes.first) {
      Loss lately = loss_of(*view, rows.first, causes.first);
      const auto same = std::ranges::find_if(all, [&](const Loss& loss) {
        return loss.victim->key == lately.victim->key && loss.cause == lately.cause;
      });
      if (same == all.end()) continue;
      keep_present_culprits(lately, *same);
      if (!lately.shares.empty()) *same = std::move(lately);
    }
  }
  return all;
}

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
