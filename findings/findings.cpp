#include "findings/findings.hpp"

#include "findings/blind.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

constexpr std::array kRules{
#define FINDING_RULE(name) rules::name,
#include "findings/rules.def"
#undef FINDING_RULE
};

}  // namespace

void Findings::date(std::vector<Finding>& findings, const Frame& frame) {
  // A finding that comes back within this time, or two frames, has lasted.
  const int64_t gap_ns = std::max(15 * kSecond, saturating_sum(frame.interval_ns, frame.interval_ns));
  FlatMap<Seen> kept;
  seen_.for_each([&](uint64_t id, const Seen& seen) {
    if (seen.last_ns <= frame.time_ns && frame.time_ns - seen.last_ns <= gap_ns) kept[id] = seen;
  });
  seen_ = std::move(kept);
  for (Finding& finding : findings) {
    if (finding.since_ns <= 0) finding.since_ns = std::max<int64_t>(frame.time_ns - frame.interval_ns, 0);
    const auto [seen, is_new] = seen_.insert(finding.id);
    // Ages are read a moment apart from the clock, and that must not make the date tremble.
    if (!is_new && seen->since_ns - kSecond < finding.since_ns) finding.since_ns = seen->since_ns;
    *seen = {finding.since_ns, frame.time_ns};
  }
}

Report Findings::next(const Frame& frame, const Filter& filter) {
  past_.rewind_to(frame.time_ns);
  Inquiry inquiry(frame, filter, past_);
  for (const auto rule : kRules) {
    for (Finding& finding : rule(inquiry)) inquiry.found.push_back(std::move(finding));
  }
  Report report{std::move(inquiry.found)};
  rank(report.findings);
  steady_.apply(report.findings, frame.interval_ns);
  date(report.findings, frame);
  for (Finding& finding : report.findings) finding.sentence += '.';
  add_blind_and_headline(inquiry, report);
  past_.add(frame);
  return report;
}

}  // namespace kerntop
