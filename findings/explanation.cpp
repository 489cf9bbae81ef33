#include "findings/explanation.hpp"

#include <fmt/core.h>

#include "findings/findings.hpp"
#include "findings/pages.hpp"

namespace kerntop {
namespace {

constexpr std::array kPages{
#define PAGE(name) pages::name,
#include "base/text.hpp"
#include "findings/pages.def"
#undef PAGE
};

std::string named_line(std::string_view name, const std::string& value) {
  return fmt::format("{:<10} {}", name, value);
}

void add_time_and_host(const Frame& frame, Section& into) {
  into.lines.push_back(named_line("seen", fmt::format("for {} up to {}", format_duration(frame.interval_ns),
                                                      format_utc(frame.time_ns, 0))));
  if (!frame.host.name.empty())
    into.lines.push_back(
        named_line("host", fmt::format("{}, Linux {}", frame.host.name, frame.host.release)));
}

Section identity(const Frame& frame, const Label& process, const Filter& filter) {
  Section section{caption(process), {}};
  if (filter.pids.size() > 1)
    section.title += fmt::format(" and {} more of its family", filter.pids.size() - 1);
  if (!process.text("command").empty())
    section.lines.push_back(named_line("command", process.text("command")));
  for (const std::string_view level : {kUser, kContainer, kCgroup}) {
    for (const SnapshotPtr& tab : frame.tabs) {
      const auto labels = largest_path(frame, tab->spec->id, filter, {std::string(level)});
      if (labels.empty() || !is_named(*labels[0])) continue;
      section.lines.push_back(named_line(level, labels[0]->name));
      break;
    }
  }
  add_time_and_host(frame, section);
  return section;
}

// A process that others wait for gets no all-clear, however idle it is.
Section verdict(const Report& own, const std::vector<Finding>& caused) {
  constexpr size_t kMostTold = 5;
  Section section{"Verdict", {}};
  const auto matters = [](const Finding& finding) { return finding.severity() > Severity::note; };
  if (std::ranges::none_of(own.findings, matters)) {
    if (std::ranges::any_of(caused, matters)) {
      section.lines.emplace_back("It holds others up, and is not itself seen to wait for anything.");
    } else if (own.findings.empty() && !own.headline.empty()) {
      section.lines.push_back(own.headline);
    }
  }
  for (const Finding& finding : std::span(own.findings).first(std::min(own.findings.size(), kMostTold))) {
    section.lines.push_back(finding.sentence);
    if (!finding.confirm.empty()) section.lines.push_back("  confirm: " + finding.confirm);
  }
  return section;
}

// The findings about others in which one of these processes is the culprit.
std::vector<Finding> caused_by(const Frame& frame, const std::vector<int32_t>& pids, const Past& past) {
  const auto is_own = [&](const Party& party) {
    return party.pid != 0 && std::ranges::count(pids, party.pid) != 0;
  };
  std::vector<Finding> all = Findings(past).next(frame, {}).findings;
  std::erase_if(all, [&](const Finding& finding) {
    const bool is_involved =
        is_own(finding.culprit) ||
        std::ranges::any_of(finding.passes_through, [&](int32_t pid) { return is_own({.pid = pid}); });
    return !is_involved || std::ranges::all_of(finding.victims, is_own);
  });
  return all;
}

std::string victims_words(const Finding& finding) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string> names;
  for (const Party& victim : finding.victims) {
    if (names.size() < kMostNamed) names.push_back(victim.words());
  }
  return join(names, ", ") + (finding.victims.size() > kMostNamed
                                  ? fmt::format(" and {} more", finding.victims.size() - kMostNamed)
                                  : "");
}

Section held_up(const std::vector<Finding>& caused) {
  constexpr size_t kMostTold = 10;
  Section section{"Whom it holds up", {}};
  for (const Finding& finding : std::span(caused).first(std::min(caused.size(), kMostTold))) {
    section.lines.push_back(finding.sentence);
    if (finding.victims.size() > 1) section.lines.push_back("  victims: " + victims_words(finding));
  }
  return section;
}

std::vector<Section> without_empty(std::vector<Section> page) {
  std::erase_if(page, [](const Section& section) { return section.lines.empty(); });
  return page;
}

Section machine_figures(const Frame& frame) {
  Section section{frame.host.name.empty() ? "The machine" : frame.host.name, {}};
  add_time_and_host(frame, section);
  const auto figure = [&](const char* name) {
    const auto* value = find_field<int64_t>(frame.machine, name);
    return value != nullptr && *value >= 0 ? *value : kUnknown;
  };
  const Value cpus = figure("cpus");
  if (cpus <= 0) return section;
  const auto share = [&](const char* name) {
    return format_percent(figure(name) == kUnknown ? kUnknown : figure(name) / cpus, frame.interval_ns);
  };
  const auto amount = [&](const char* name, Unit unit) { return format_value(unit, figure(name)); };
  section.lines.push_back(named_line(
      "CPUs", fmt::format("{}: user {}, system {}, interrupts {}, steal {}", cpus, share("user_ns"),
                          share("system_ns"), share("irq_ns"), share("steal_ns"))));
  section.lines.push_back(named_line(
      "memory", fmt::format("{} of {} available, {} in swap", amount("available_bytes", Unit::bytes),
                            amount("memory_bytes", Unit::bytes), amount("swap_used_bytes", Unit::bytes))));
  section.lines.push_back(named_line(
      "pressure", fmt::format("cpu {}%, memory {}%, io {}%", amount("cpu_pressure", Unit::count),
                              amount("memory_pressure", Unit::count), amount("io_pressure", Unit::count))));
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

std::vector<std::pair<std::string, std::string>> particulars(const Finding& finding) {
  std::vector<std::pair<std::string, std::string>> all;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) all.emplace_back(name, value);
  };
  add("since", format_utc(finding.since_ns, 0) + (finding.is_momentary() ? "" : ", at the latest"));
  if (finding.lost_ns > 0) add("lost", format_duration(finding.lost_ns) + " in this interval");
  add(finding.victims.size() > 1 ? "victims" : "victim", victims_words(finding));
  const Party& culprit = finding.culprit;
  if (culprit.type != CulpritType::unknown) {
    add("culprit", culprit.words(finding.certain ? "" : "not certain") +
                       (culprit.cgroup.size() > 1 ? " in cgroup " + culprit.cgroup : ""));
  }
  for (const std::string& line : finding.evidence)
    add(&line == finding.evidence.data() ? "evidence" : "", line);
  add("confirm", finding.confirm);
  return all;
}

std::vector<Section> explanation(const Frame& frame, const LabelPtr& process,
                                 const std::vector<int32_t>& family, const Past& past) {
  const Filter filter = family.size() > 1 ? Filter{.pids = family} : Filter::of_process(process);
  const Report report = Findings(past).next(frame, filter);
  const std::vector<Finding> caused =
      caused_by(frame, family.empty() ? std::vector{process->pid} : family, past);
  std::vector<Section> page{identity(frame, *process, filter), verdict(report, caused), held_up(caused)};
  const Inquiry inquiry(frame, filter, past);
  for (const auto part : kPages) std::ranges::move(part(inquiry), std::back_inserter(page));
  page.push_back({"What is missing", report.blind});
  return without_empty(std::move(page));
}

std::vector<Section> machine_explanation(const Frame& frame, const Filter& filter, const Past& past) {
  constexpr size_t kMostTold = 12;
  const Report report = Findings(past).next(frame, filter);
  std::vector<Section> page{machine_figures(frame), {"Verdict", {}}};
  if (!report.headline.empty()) page.back().lines.push_back(report.headline);
  for (size_t index = 0; index < std::min(report.findings.size(), kMostTold); ++index) {
    const Finding& finding = report.findings[index];
    Section& section =
        page.emplace_back(Section{fmt::format("Finding {} of {}: {}, {}", index + 1, report.findings.size(),
                                              name_of(finding.severity()), name_of(finding.kind)),
                                  {finding.sentence}});
    for (const auto& [name, value] : particulars(finding)) section.lines.push_back(named_line(name, value));
  }
  std::ranges::move(pages::chains(Inquiry(frame, filter, past)), std::back_inserter(page));
  page.push_back({"What is missing", report.blind});
  return without_empty(std::move(page));
}

}  // namespace kerntop
