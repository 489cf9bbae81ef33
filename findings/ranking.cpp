#include "findings/ranking.hpp"

#include <cmath>

#include "base/flat_map.hpp"

namespace kerntop {
namespace {

// A deadlock cannot end by itself, as any other hang may.
constexpr double kDeadlockWeight = 5;
// What each doubling of the victims adds, as a part of the size.
constexpr double kVictimsWeight = 0.5;
// A finding this many times as heavy as the first takes its place at once.
constexpr double kOverwhelming = 3;

void merge_into(Finding& told, const Finding& other) {
  for (const Party& victim : other.victims) told.add_victim(victim);
  told.lost_ns = saturating_sum(told.lost_ns, other.lost_ns);
  if (other.since_ns != 0 && (told.since_ns == 0 || other.since_ns < told.since_ns))
    told.since_ns = other.since_ns;
  constexpr size_t kMostEvidence = 20;
  if (told.evidence.size() < kMostEvidence && other.sentence != told.sentence)
    told.evidence.push_back(other.sentence);
  std::vector<int32_t>& pids = told.lead.filter.pids;
  if (pids.empty() || told.lead.tab != other.lead.tab) return;
  std::ranges::copy(other.lead.filter.pids, std::back_inserter(pids));
  std::ranges::sort(pids);
  pids.erase(std::unique(pids.begin(), pids.end()), pids.end());
}

void sort_by_urgency(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater(),
                           [](const Finding& each) { return std::pair(each.harm, weight_of(each)); });
}

}  // namespace

double weight_of(const Finding& finding) {
  const auto victims = static_cast<double>(std::max<size_t>(finding.victims.size(), 1));
  return finding.size * (1 + kVictimsWeight * std::log2(victims)) *
         (finding.kind == FindingKind::deadlock ? kDeadlockWeight : 1);
}

void rank(std::vector<Finding>& findings) {
  sort_by_urgency(findings);
  std::vector<Finding> merged;
  FlatMap<size_t> places;
  for (Finding& finding : findings) {
    const auto [place, is_new] = places.insert(finding.id);
    if (is_new) *place = merged.size();
    is_new ? merged.push_back(std::move(finding)) : merge_into(merged[*place], finding);
  }
  sort_by_urgency(merged);
  findings = std::move(merged);
}

void SteadyFirst::apply(std::vector<Finding>& ranked, int64_t interval_ns) {
  const auto kept = std::ranges::find_if(ranked, [&](const Finding& each) { return each.id == first_; });
  outranked_ns_ = kept == ranked.begin() ? 0 : saturating_sum(outranked_ns_, interval_ns);
  if (kept != ranked.end() && kept->harm == ranked[0].harm && outranked_ns_ <= kSteadyNs &&
      weight_of(ranked[0]) <= weight_of(*kept) * kOverwhelming) {
    std::rotate(ranked.begin(), kept, kept + 1);
  } else {
    outranked_ns_ = 0;
  }
  first_ = ranked.empty() ? std::nullopt : std::optional(ranked[0].id);
}

}  // namespace kerntop
