#include "model/headline.hpp"

#include <fmt/core.h>

#include "base/flat_map.hpp"

namespace kerntop {
namespace {

// A finding this many times as urgent as the headline's takes its place at once.
constexpr double kOverwhelming = 3;

const Sentences& sentences_of(const SnapshotPtr& tab) {
  static const Sentences silence;
  return tab && tab->health.collected() && tab->interval_ns > 0 ? tab->spec->presentation.sentences : silence;
}

std::string calm(const Frame& frame, const Filter& filter) {
  for (const SnapshotPtr& tab : frame.tabs) {
    const auto say = sentences_of(tab).calm;
    if (say == nullptr) continue;
    if (!filter.search.empty() && filter.select(*tab).empty())
      return fmt::format("Nothing matches '{}'.", filter.search);
    if (const std::string sentence = say(frame, filter); !sentence.empty()) return sentence + ".";
  }
  return {};
}

}  // namespace

std::vector<Finding> findings(const Frame& frame, const Filter& filter) {
  std::vector<Finding> all;
  FlatMap<Finding::Depth> deepest;
  for (const SnapshotPtr& tab : frame.tabs) {
    const auto find = sentences_of(tab).findings;
    if (find == nullptr) continue;
    for (Finding& finding : find(frame, filter)) {
      Finding::Depth& depth = deepest[finding.victim->key];
      depth = std::max(depth, finding.depth);
      all.push_back(std::move(finding));
    }
  }
  std::erase_if(all, [&](const Finding& finding) { return finding.depth < deepest[finding.victim->key]; });
  std::stable_sort(all.begin(), all.end(),
                   [](const Finding& left, const Finding& right) { return left.urgency > right.urgency; });
  return all;
}

std::string evidence(const Frame& frame, const Filter& victim, const Measure& explained) {
  for (const std::string& id : explained.explained_by) {
    const auto say = sentences_of(frame.tab(id)).evidence;
    if (std::string clause = say != nullptr ? say(frame, victim, explained) : ""; !clause.empty())
      return clause;
  }
  return {};
}

std::string Headline::next(const Frame& frame, const Filter& filter) {
  const std::vector<Finding> all = findings(frame, filter);
  auto told =
      std::find_if(all.begin(), all.end(), [&](const Finding& each) { return each.identity == subject_; });
  outranked_ns_ = told == all.begin() ? 0 : saturating_sum(outranked_ns_, frame.interval_ns);
  if (told == all.end() || outranked_ns_ > kSteadyNs || all[0].urgency > told->urgency * kOverwhelming) {
    told = all.begin();
    outranked_ns_ = 0;
  }
  subject_ = all.empty() ? std::nullopt : std::optional(told->identity);
  if (all.empty()) return calm(frame, filter);

  FlatMap<bool> stalls;
  for (const Finding& each : all) stalls[each.identity] = true;
  const size_t others = stalls.size() - 1;
  return told->sentence +
         (others == 0 ? "." : fmt::format(" ({} other stall{}).", others, others == 1 ? "" : "s"));
}

}  // namespace kerntop
