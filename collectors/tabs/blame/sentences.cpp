#include <fmt/core.h>

#include <cmath>

#include "collectors/probes/oom_findings.hpp"
#include "collectors/tabs/blame/phrases.hpp"
#include "collectors/tabs/blame/tab.hpp"

namespace kerntop {
namespace {

// A stall that weighs less than this part of the interval is the normal friction of a working machine.
constexpr double kFriction = 0.05;

double ratio(Value part, Value whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<Value>(whole, 1));
}

bool is_self(const Verdict& verdict, const Guilt& guilt) {
  return guilt.culprit->pid != 0 && guilt.culprit->pid == verdict.victim->pid;
}

// How much a stall counts for, by who caused it.
double gravity(const Verdict& verdict, const Guilt& guilt) {
  const Label& culprit = *guilt.culprit;
  if (is_self(verdict, guilt)) return verdict.cause->name == "disk" ? 0.15 : 0.1;
  if (culprit.key == other_label()->key || culprit.pid != 0) return 1;
  // Much of a network server's own work is done in interrupts.
  if (culprit.name == "[interrupts]") return 0.2;
  if (culprit.name == "[dirty limit]") return 0.5;
  if (is_named(culprit)) return 1;
  return verdict.cause->name == "cpu" ? 0.05 : 0.5;
}

double weighed_ns(const Verdict& verdict, const Guilt& guilt) {
  return gravity(verdict, guilt) * static_cast<double>(guilt.caused_ns);
}

// The culprits to name: the gravest, and a second that comes near it. The two come in an order that does not
// change as they overtake each other.
std::vector<Guilt> accused(const Verdict& verdict) {
  std::vector<Guilt> guilts = verdict.guilts;
  if (guilts.size() > 1)
    std::erase_if(guilts, [](const Guilt& guilt) { return guilt.culprit->key == other_label()->key; });
  std::stable_sort(guilts.begin(), guilts.end(), [&](const Guilt& left, const Guilt& right) {
    return weighed_ns(verdict, left) > weighed_ns(verdict, right);
  });
  const auto reaches = [&](double part) {
    return guilts.size() > 1 && guilts[0].culprit->pid != 0 && guilts[1].culprit->pid != 0 &&
           weighed_ns(verdict, guilts[1]) >= part * weighed_ns(verdict, guilts[0]);
  };
  if (reaches(0.6) && guilts[1].culprit->pid < guilts[0].culprit->pid) std::swap(guilts[0], guilts[1]);
  guilts.resize(std::min<size_t>(guilts.size(), reaches(0.25) ? 2 : 1));
  return guilts;
}

// Whether no process stands out, but their cgroup does, as with the compilers of a build.
bool is_crowd(const Verdict& verdict, const std::vector<Guilt>& guilts) {
  Value named_ns = 0;
  for (const Guilt& guilt : guilts) named_ns = saturating_sum(named_ns, guilt.caused_ns);
  return is_named(*verdict.crowd) && verdict.crowd->name != "/" && verdict.crowd_ns > verdict.lost_ns / 2 &&
         named_ns < verdict.crowd_ns / 2;
}

// What a process, or with none anybody, does most on a device: ", which writes /backup/pack.tmp at 480M/s".
std::string disk_work(const Frame& frame, const LabelPtr& process, const Label& device) {
  std::optional<View> view = view_of(frame, "disk", process ? Filter{.pids = {process->pid}} : Filter(),
                                     {"device", "process", "operation", "file"}, "bytes");
  if (!view) return {};
  for (View::Rows rows = view->children(View::kRoot); !rows.empty(); ++rows.first) {
    if (view->label(rows.first).name != device.name) continue;
    const View::Row user = view->children(rows.first).first;
    const View::Row operation = view->children(user).first;
    const View::Row file = view->children(operation).first;
    const std::string& verb = view->label(operation).name;
    const Value bytes = view->value(operation, "bytes");
    if ((verb != "read" && verb != "write") || bytes <= 0 || !is_named(view->label(user))) return {};
    const bool one_file = is_named(view->label(file)) && view->value(file, "bytes") > bytes / 2;
    return fmt::format("{} {}s {}at {}/s", process ? ", which" : ", while " + caption(view->label(user)),
                       verb, one_file ? caption(view->label(file)) + " " : "",
                       format_rate(Unit::bytes, bytes, view->snapshot().interval_ns));
  }
  return {};
}

std::string accusation(const Frame& frame, const Verdict& verdict, const std::vector<Guilt>& guilts) {
  const Guilt& first = guilts[0];
  const auto share = [&](Value time_ns) {
    return ratio(time_ns, verdict.lost_ns) > 0.95 ? "" : format_percent(time_ns, verdict.lost_ns) + " of it ";
  };
  if (is_crowd(verdict, guilts)) {
    return fmt::format(", {}behind many processes in cgroup {}, such as {}", share(verdict.crowd_ns),
                       verdict.crowd->name, caption(*first.culprit));
  }
  if (!is_named(*first.culprit))
    return is_named(*first.cgroup)
               ? fmt::format(", {}behind cgroup {}", share(first.caused_ns), first.cgroup->name)
               : "";
  if (verdict.cause->name == "quota") return " by " + phrase::culprit(verdict, first);
  const bool dirty = first.culprit->pid == 0 && first.culprit->name == "[dirty limit]";
  const char* link =
      phrase::is_limit(first) || dirty || verdict.cause->name == "memory" ? "because of" : "behind";
  std::string text = fmt::format(", {}{} {}", share(first.caused_ns), link, phrase::culprit(verdict, first));
  if (guilts.size() > 1) {
    return text + fmt::format(" and {} {} {}", format_percent(guilts[1].caused_ns, verdict.lost_ns), link,
                              phrase::culprit(verdict, guilts[1]));
  }
  if (dirty) return text + disk_work(frame, nullptr, *first.device);
  if (first.culprit->pid != 0 && !is_self(verdict, first))
    text += disk_work(frame, first.culprit, *first.device);
  return text;
}

std::string sentence(const Frame& frame, const Verdict& verdict, const std::vector<Guilt>& guilts,
                     int64_t interval_ns) {
  const std::string part =
      format_percent(std::min(verdict.lost_ns / verdict.threads, interval_ns), interval_ns);
  const std::string time = verdict.threads > 1
                               ? fmt::format("{} of the time of {} threads", part, verdict.threads)
                               : part + " of its time";
  return fmt::format("{} spent {} {}{}", phrase::victim(verdict), time, phrase::activity(verdict, guilts[0]),
                     accusation(frame, verdict, guilts));
}

// A measure of a tab, by the key of each label at one level.
FlatMap<Value> totals_by(const Frame& frame, std::string_view tab, std::string_view level,
                         std::string_view measure) {
  FlatMap<Value> totals;
  const SnapshotPtr facts = frame.tab(tab);
  const auto dimension = facts ? facts->spec->dimension(level) : std::nullopt;
  const auto column = facts ? facts->spec->measure(measure) : std::nullopt;
  for (size_t fact = 0; dimension && column && fact < facts->size(); ++fact) {
    const Value value = facts->values_of(fact)[*column];
    if (value <= 0) continue;
    Value& total = totals[facts->label(fact, *dimension)->key];
    total = saturating_sum(total, value);
  }
  return totals;
}

std::vector<Finding> blame_findings(const Frame& frame, const Filter& filter) {
  const SnapshotPtr tab = frame.tab("blame");
  std::vector<Finding> found = oom_findings(tab, filter);
  const int64_t interval_ns = tab->interval_ns;
  const std::vector<Verdict> all =
      verdicts(frame, filter, static_cast<Value>(kFriction * static_cast<double>(interval_ns)));
  if (all.empty()) return found;
  FlatMap<Value> work_ns = totals_by(frame, "why", "process", "work_ns");
  FlatMap<Value> caused_ns = totals_by(frame, "blame", "culprit", "caused_ns");

  for (const Verdict& verdict : all) {
    const std::vector<Guilt> guilts = accused(verdict);
    if (guilts.empty()) continue;
    // Culprits beyond the largest few count in full.
    double weighed = static_cast<double>(verdict.lost_ns);
    for (const Guilt& guilt : verdict.guilts)
      weighed -= static_cast<double>(guilt.caused_ns) - weighed_ns(verdict, guilt);
    // A process that keeps many CPUs busy loses a little on each.
    const Value worked_ns = work_ns[verdict.victim->key];
    if (verdict.victim->flag("kernel_thread")) weighed /= 10;
    if (weighed < kFriction * static_cast<double>(std::max(interval_ns, worked_ns))) continue;
    double urgency = weighed / static_cast<double>(interval_ns);
    if (urgency > 1) urgency = 1 + std::log(urgency);
    // Hogs are each other's victims too, but give as good as they get.
    if (verdict.cause->name == "cpu") {
      const double given =
          ratio(caused_ns[verdict.victim->key], verdict.lost_ns) * ratio(worked_ns, interval_ns);
      urgency /= 1 + 4 * std::min(given, 1.0);
    }
    const uint64_t culprit = is_crowd(verdict, guilts) ? verdict.crowd->key
                             : guilts[0].culprit->pid != 0
                                 ? static_cast<uint64_t>(guilts[0].culprit->pid)
                                 : mix(guilts[0].culprit->key, guilts[0].cgroup->key);
    found.push_back({.identity = mix(verdict.cause->key, culprit),
                     .victim = verdict.victim,
                     .sentence = sentence(frame, verdict, guilts, interval_ns),
                     .lost_ns = verdict.lost_ns,
                     .urgency = urgency,
                     .depth = Finding::Depth::culprit});
  }
  return found;
}

std::string blame_calm(const Frame& frame, const Filter& /*filter*/) {
  return fmt::format("Nothing is stalled: nobody held others up for long in {}",
                     format_duration(frame.tab("blame")->interval_ns));
}

std::vector<Section> explain_culprits(const Frame& frame, const Filter& process) {
  const Value least_ns = frame.tab("blame")->interval_ns / 1000;
  Section culprits{"Culprits", {}};
  Section limits{"Limits being hit", {}};
  for (const Verdict& verdict : verdicts(frame, process, least_ns)) {
    for (const Guilt& guilt : verdict.guilts) {
      if (guilt.caused_ns < least_ns) continue;
      const std::string time = format_duration(guilt.caused_ns);
      culprits.lines.push_back(fmt::format("{:>7}  {}: {}", time, phrase::activity(verdict, guilt),
                                           phrase::culprit(verdict, guilt)));
      if (phrase::is_limit(guilt))
        limits.lines.push_back(fmt::format("{}, which cost it {}", phrase::culprit(verdict, guilt), time));
    }
  }
  std::vector<Section> sections{std::move(culprits), std::move(limits)};
  std::erase_if(sections, [](const Section& section) { return section.lines.empty(); });
  return sections;
}

}  // namespace

Sentences blame_sentences() {
  return {.findings = blame_findings, .calm = blame_calm, .explain = explain_culprits};
}

}  // namespace kerntop
