#include "model/explanation.hpp"

#include <fmt/core.h>

#include "model/headline.hpp"
#include "model/view.hpp"

namespace kerntop {
namespace {

Section identity(const Frame& frame, const Label& process, const Filter& filter) {
  Section section{caption(process), {}};
  const auto add = [&](std::string_view name, const std::string& value) {
    section.lines.push_back(fmt::format("{:<10} {}", name, value));
  };
  if (const auto* command = process.field<std::string>("command"); command != nullptr && !command->empty())
    add("command", *command);
  for (const std::string_view level : {kUser, kContainer, kCgroup}) {
    for (const SnapshotPtr& tab : frame.tabs) {
      const auto labels = largest_path(frame, tab->spec->id, filter, {std::string(level)});
      if (labels.empty() || !is_named(*labels[0])) continue;
      add(level, labels[0]->name);
      break;
    }
  }
  add("seen",
      fmt::format("for {} up to {}", format_duration(frame.interval_ns), format_utc(frame.time_ns, 0)));
  if (!frame.host.name.empty()) add("host", fmt::format("{}, Linux {}", frame.host.name, frame.host.release));
  return section;
}

Section verdict(const Frame& frame, const Filter& filter) {
  constexpr size_t kMostTold = 5;
  Section section{"Verdict", {}};
  for (const Finding& finding : findings(frame, filter)) {
    if (section.lines.size() < kMostTold) section.lines.push_back(finding.sentence + ".");
  }
  if (section.lines.empty()) section.lines.push_back(headline(frame, filter));
  std::erase(section.lines, "");
  return section;
}

}  // namespace

LabelPtr find_process(const Frame& frame, int32_t pid) {
  LabelPtr found;
  for (const SnapshotPtr& tab : frame.tabs) {
    const auto dimension = tab->spec->dimension(kProcess);
    if (!dimension) continue;
    for (const LabelPtr& label : tab->labels[*dimension]) {
      // Where a pid was used twice, the living process is meant.
      if (label->pid == pid && (!found || (found->exited && !label->exited))) found = label;
    }
  }
  return found;
}

std::vector<Section> explanation(const Frame& frame, const LabelPtr& process) {
  const Filter filter = Filter::of_process(process);
  std::vector<Section> page{identity(frame, *process, filter), verdict(frame, filter)};
  Section gaps{"What is missing", {}};
  for (const SnapshotPtr& tab : frame.tabs) {
    const auto explain = tab->spec->presentation.sentences.explain;
    if (explain == nullptr) continue;
    if (!tab->health.reason.empty())
      gaps.lines.push_back(
          fmt::format("{} is {}: {}", tab->spec->id, state_name(tab->health.state), tab->health.reason));
    if (!tab->health.collected() || tab->interval_ns == 0) continue;
    for (Section& section : explain(frame, filter)) page.push_back(std::move(section));
  }
  page.push_back(std::move(gaps));
  std::erase_if(page, [](const Section& section) { return section.lines.empty(); });
  return page;
}

}  // namespace kerntop
