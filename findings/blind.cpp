#include "findings/blind.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/losses.hpp"

namespace kerntop {
namespace {

bool looks_for_stalls(const SnapshotPtr& tab) { return tab->spec->presentation.looks_for_stalls; }

// Such as "pid 811 and the name 'nginx'".
std::string filter_words(const Filter& filter) {
  std::vector<std::string> parts;
  std::vector<std::string> pids;
  pids.reserve(filter.pids.size());
  for (const int32_t pid : filter.pids) pids.push_back(std::to_string(pid));
  if (!pids.empty()) parts.push_back("pid " + join(pids, ", "));
  for (const auto& [what, value] : {std::pair{"the name ", filter.comm},
                                    {"the cgroup ", filter.cgroup},
                                    {"the container ", filter.container},
                                    {"the user ", filter.user},
                                    {"", filter.search}}) {
    if (!value.empty()) parts.push_back(fmt::format("{}'{}'", what, value));
  }
  if (filter.focus) parts.push_back(caption(*filter.focus->label));
  return join(parts, " and ");
}

// What the filter asks for, if nothing has it. A live run's filter is applied in the kernel, and leaves only
// a count.
std::optional<std::string> unmatched_filter(const Inquiry& inquiry) {
  const auto* watched = find_field<int64_t>(inquiry.frame.machine, "watched_threads");
  if (watched != nullptr && *watched == 0) return "the filter";
  std::string words = filter_words(inquiry.filter);
  const bool matches = words.empty() || std::ranges::any_of(inquiry.frame.tabs, [&](const SnapshotPtr& tab) {
                         return tab->spec->dimension(kProcess) && !inquiry.filter.select(*tab).empty();
                       });
  return matches ? std::nullopt : std::optional(std::move(words));
}

std::vector<std::string> gaps_in_tabs(const Frame& frame) {
  // Tabs that share a hook share its troubles, and each is told once.
  std::vector<std::pair<std::string, std::vector<std::string>>> reasons;
  const auto add = [&](const std::string& reason, const SnapshotPtr& tab) {
    if (reason.empty()) return;
    auto known = std::ranges::find(reasons, reason, [](const auto& each) { return each.first; });
    if (known == reasons.end()) known = reasons.insert(known, {reason, {}});
    known->second.push_back(tab->spec->id);
  };
  const bool any_looks = std::ranges::any_of(
      frame.tabs, [](const SnapshotPtr& tab) { return looks_for_stalls(tab) && tab->health.collected(); });
  for (const SnapshotPtr& tab : frame.tabs) {
    const Health& health = tab->health;
    add(health.reason, tab);
    if (looks_for_stalls(tab) || tab->spec->presentation.only_for_findings) add(health.note, tab);
    if (looks_for_stalls(tab) && !any_looks && health.reason.empty()) add("it is not being collected", tab);
  }
  std::vector<std::string> gaps;
  gaps.reserve(reasons.size());
  for (const auto& [reason, ids] : reasons) gaps.push_back(join(ids, ", ") + ": " + reason);
  return gaps;
}

// What is known to be well, or nothing.
std::string all_clear(const Inquiry& inquiry) {
  if (std::optional<View> why = inquiry.view(tabs::kWhy, {"process"})) {
    const Value longest_ns = largest_stall(*why).time_ns;
    const std::string interval = format_duration(why->snapshot().interval_ns);
    return longest_ns == 0
               ? "no wait was measured in " + interval
               : fmt::format("the largest stall was {} in {}", format_duration(longest_ns), interval);
  }
  if (const SnapshotPtr blame = inquiry.tab(tabs::kBlame))
    return "nobody held others up for long in " + format_duration(blame->interval_ns);
  return {};
}

std::string calm_headline(const Inquiry& inquiry, const Report& report) {
  const std::string well = all_clear(inquiry);
  const bool looked = !well.empty() || inquiry.tab(tabs::kStuck);
  const std::string note = report.findings.empty() ? "" : report.findings[0].sentence;
  if (!looked && note.empty() && std::ranges::none_of(inquiry.frame.tabs, looks_for_stalls)) return {};
  const std::string addition = note.empty() ? "" : " Note: " + note;
  if (!report.blind.empty()) {
    return fmt::format("Nothing {}, since kerntop cannot see {} ({}{}).{}",
                       looked ? "is seen to be wrong, but that is no all-clear" : "is known of stalls",
                       looked ? "everything" : "them", report.blind[0],
                       report.blind.size() > 1 ? fmt::format("; and {} more", report.blind.size() - 1) : "",
                       addition);
  }
  const auto standby = std::ranges::find(report.findings, Harm::maybe_standby, &Finding::harm);
  if (standby != report.findings.end()) return "Nothing is sure to be wrong, but " + standby->sentence;
  if (!looked) return "Nothing is known of stalls yet." + addition;
  if (well.empty())
    return "Nothing has been blocked for long; shorter stalls were not looked for." + addition;
  return fmt::format("Nothing is stalled: {}.{}", well, addition);
}

}  // namespace

void add_blind_and_headline(const Inquiry& inquiry, Report& report) {
  const std::optional<std::string> unmatched =
      report.findings.empty() ? unmatched_filter(inquiry) : std::nullopt;
  report.blind = gaps_in_tabs(inquiry.frame);
  if (unmatched) {
    report.blind.insert(report.blind.begin(), "nothing matches " + *unmatched);
    report.headline = "Nothing matches " + *unmatched + ".";
  } else if (!report.findings.empty() && report.findings[0].severity() > Severity::note) {
    report.headline = report.findings[0].sentence;
  } else {
    report.headline = calm_headline(inquiry, report);
  }
}

}  // namespace kerntop
