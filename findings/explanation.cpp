#include "findings/explanation.hpp"

#include <fmt/core.h>

#include "findings/findings.hpp"
#include "findings/pages.hpp"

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

Section verdict(const Report& report) {
  constexpr size_t kMostTold = 5;
  Section section{"Verdict", {}};
  if (report.findings.empty() && !report.headline.empty()) section.lines.push_back(report.headline);
  for (const Finding& finding :
       std::span(report.findings).first(std::min(report.findings.size(), kMostTold))) {
    section.lines.push_back(finding.sentence);
    if (!finding.confirm.empty()) section.lines.push_back("  confirm: " + finding.confirm);
  }
  return section;
}

constexpr std::array kPages{
#define PAGE(name) pages::name,
#include "findings/pages.def"
#undef PAGE
};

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
  const Report report = report_on(frame, filter);
  std::vector<Section> page{identity(frame, *process, filter), verdict(report)};
  const Past past;
  const Inquiry inquiry(frame, filter, past);
  for (const auto part : kPages) std::ranges::move(part(inquiry), std::back_inserter(page));
  page.push_back({"What is missing", report.blind});
  std::erase_if(page, [](const Section& section) { return section.lines.empty(); });
  return page;
}

}  // namespace kerntop
