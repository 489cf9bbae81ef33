// Time that processes lose to others, as `blame` deals it out.
#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "findings/hangs.hpp"
#include "findings/loss_words.hpp"
#include "findings/ranking.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

// How much a stall counts for, where that is less than in full.
constexpr double kOwnRequestsWeight = 0.15;
constexpr double kOwnThreadsWeight = 0.1;
constexpr double kInterruptsWeight = 0.2;     // much of a network server's own work is done in them
constexpr double kDirtyLimitWeight = 0.5;     // it is how the kernel paces any large write
constexpr double kUnknownOnCpuWeight = 0.05;  // mostly idle CPUs waking up
constexpr double kUnknownWeight = 0.5;
constexpr double kKernelThreadWeight = 0.1;
// Hogs are each other's victims too. One that gives as good as it gets counts for this part.
constexpr double kFellowHogWeight = 0.2;

// A second culprit is named if it comes this near the first. From the second part on, the two are ordered by
// pid, so that the sentence does not change as they overtake each other.
constexpr double kWorthNaming = 0.25;
constexpr double kLevelWith = 0.6;

double ratio(Value part, Value whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<Value>(whole, 1));
}

double weight_of(const Loss& loss, const Share& share) {
  if (loss.is_own(share)) return loss.cause == Cause::disk ? kOwnRequestsWeight : kOwnThreadsWeight;
  if (share.culprit.kind == Culprit::Kind::interrupts) return kInterruptsWeight;
  if (share.culprit.kind == Culprit::Kind::dirty_limit) return kDirtyLimitWeight;
  if (share.culprit.is_known()) return 1;
  return loss.cause == Cause::cpu ? kUnknownOnCpuWeight : kUnknownWeight;
}

double weighed_ns(const Loss& loss, const Share& share) {
  return weight_of(loss, share) * static_cast<double>(share.caused_ns);
}

// The heaviest, and a second that comes near it.
std::vector<Share> culprits_to_name(const Loss& loss) {
  std::vector<Share> shares = loss.shares;
  if (shares.size() > 1)
    std::erase_if(shares,
                  [](const Share& share) { return share.culprit.kind == Culprit::Kind::many_processes; });
  std::ranges::stable_sort(shares, std::greater(),
                           [&](const Share& share) { return weighed_ns(loss, share); });
  const auto reaches = [&](double part) {
    return shares.size() > 1 && shares[0].label->pid != 0 && shares[1].label->pid != 0 &&
           weighed_ns(loss, shares[1]) >= part * weighed_ns(loss, shares[0]);
  };
  if (reaches(kLevelWith) && shares[1].label->pid < shares[0].label->pid) std::swap(shares[0], shares[1]);
  shares.resize(std::min<size_t>(shares.size(), reaches(kWorthNaming) ? 2 : 1));
  return shares;
}

// Whether no process stands out, but their cgroup does, as with the compilers of a build.
bool is_crowd(const Loss& loss, const std::vector<Share>& named) {
  Value named_ns = 0;
  for (const Share& share : named) named_ns = saturating_sum(named_ns, share.caused_ns);
  return is_named(*loss.crowd) && loss.crowd->name != "/" && loss.crowd_ns > loss.lost_ns / 2 &&
         named_ns < loss.crowd_ns / 2;
}

// What a process, or with none anybody, does most on a device: ", which writes /backup/pack.tmp at 480M/s".
std::string disk_work(const Frame& frame, const LabelPtr& process, const Label& device) {
  std::optional<View> view = view_of(frame, tabs::kDisk, process ? Filter{.pids = {process->pid}} : Filter(),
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

std::string accusation(const Inquiry& inquiry, const Loss& loss, const std::vector<Share>& named) {
  const Share& first = named[0];
  const auto part = [&](Value time_ns) {
    return ratio(time_ns, loss.lost_ns) > 0.95 ? "" : format_percent(time_ns, loss.lost_ns) + " of it ";
  };
  if (is_crowd(loss, named)) {
    return fmt::format(", {}behind many processes in cgroup {}, such as {}", part(loss.crowd_ns),
                       loss.crowd->name, caption(*first.label));
  }
  if (!is_named(*first.label))
    return is_named(*first.cgroup)
               ? fmt::format(", {}behind cgroup {}", part(first.caused_ns), first.cgroup->name)
               : "";
  const std::string culprit = culprit_words(inquiry, loss, first);
  if (loss.cause == Cause::quota) return " by " + culprit;
  const char* link =
      first.culprit.type() == CulpritType::limit || loss.cause == Cause::memory ? "because of" : "behind";
  std::string text = fmt::format(", {}{} {}", part(first.caused_ns), link, culprit);
  if (named.size() > 1)
    return text + fmt::format(" and {} {} {}", format_percent(named[1].caused_ns, loss.lost_ns), link,
                              culprit_words(inquiry, loss, named[1]));
  if (first.culprit.kind == Culprit::Kind::dirty_limit)
    return text + disk_work(inquiry.frame, nullptr, *first.device);
  if (first.label->pid != 0 && !loss.is_own(first))
    text += disk_work(inquiry.frame, first.label, *first.device);
  return text;
}

std::string stall_sentence(const Inquiry& inquiry, const Loss& loss, const std::vector<Share>& named,
                           int64_t interval_ns) {
  const std::string part = format_percent(std::min(loss.lost_ns / loss.threads, interval_ns), interval_ns);
  const std::string time = loss.threads > 1 ? fmt::format("{} of the time of {} threads", part, loss.threads)
                                            : part + " of its time";
  return fmt::format("{} spent {} {}{}",
                     inquiry.party(*loss.victim).words(loss.victim->exited ? "exited" : ""), time,
                     activity_words(loss, named[0]), accusation(inquiry, loss, named));
}

std::string stall_confirmation(const Loss& loss, const Share& share) {
  const auto cgroup_file = [&](const char* name) {
    return "cat " + shell_word("/sys/fs/cgroup" + share.cgroup->name + "/" + name);
  };
  if (share.culprit.is_cgroup_limit() && is_named(*share.cgroup))
    return cgroup_file(loss.cause == Cause::quota    ? "cpu.stat"
                       : loss.cause == Cause::memory ? "memory.events"
                                                     : "io.pressure");
  if (loss.victim->pid == 0) return {};
  const std::string pids =
      std::to_string(loss.victim->pid) +
      (share.label->pid != 0 && !loss.is_own(share) ? fmt::format(",{}", share.label->pid) : "");
  if (loss.cause == Cause::cpu) return "pidstat -u -t -p " + pids + " 1 3";
  if (loss.cause == Cause::memory) return "pidstat -r -p " + pids + " 1 3";
  return loss.cause == Cause::disk ? "pidstat -d -p " + pids + " 1 3" : list_threads_command(pids);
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

// In threads that are stalled for the whole interval; 0 for friction.
double size_of(const Loss& loss, int64_t interval_ns, Value worked_ns, Value caused_ns) {
  // Culprits beyond the largest few count in full.
  auto weighed = static_cast<double>(loss.lost_ns);
  for (const Share& share : loss.shares)
    weighed -= static_cast<double>(share.caused_ns) - weighed_ns(loss, share);
  if (loss.victim->flag("kernel_thread")) weighed *= kKernelThreadWeight;
  // A process that keeps many CPUs busy loses a little on each.
  if (weighed < kFriction * static_cast<double>(std::max(interval_ns, worked_ns))) return 0;
  double size = weighed / static_cast<double>(interval_ns);
  if (size > 1) size = 1 + std::log(size);
  if (loss.cause != Cause::cpu) return size;
  const double given = std::min(ratio(caused_ns, loss.lost_ns) * ratio(worked_ns, interval_ns), 1.0);
  return size / (1 + (1 / kFellowHogWeight - 1) * given);
}

}  // namespace

std::vector<Finding> rules::stalls(const Inquiry& inquiry) {
  const SnapshotPtr tab = inquiry.tab(tabs::kBlame);
  if (!tab) return {};
  const std::vector<Loss> all =
      losses(inquiry, static_cast<Value>(kFriction * static_cast<double>(tab->interval_ns)));
  if (all.empty()) return {};
  FlatMap<Value> work_ns = totals_by(inquiry.frame, tabs::kWhy, "process", "work_ns");
  FlatMap<Value> caused_ns = totals_by(inquiry.frame, tabs::kBlame, "culprit", "caused_ns");
  const ToldHangs told(inquiry.found);

  std::vector<Finding> found;
  for (Loss loss : all) {
    // A chain says more of the same time.
    std::erase_if(loss.shares, [&](const Share& share) {
      const bool is_told = told.covers(loss.victim->pid, loss.cause, culprit_party(inquiry, share));
      if (is_told) loss.lost_ns -= std::min(share.caused_ns, loss.lost_ns);
      return is_told;
    });
    const std::vector<Share> named = culprits_to_name(loss);
    const double size =
        size_of(loss, tab->interval_ns, work_ns[loss.victim->key], caused_ns[loss.victim->key]);
    if (named.empty() || size <= 0) continue;
    const Share& first = named[0];
    const Party culprit = is_crowd(loss, named)
                              ? Party::thing(CulpritType::process, "many processes", loss.crowd->name)
                              : culprit_party(inquiry, first);
    found.push_back(
        {.id = stall_id(loss.cause, culprit),
         .size = size,
         .sentence = stall_sentence(inquiry, loss, named, tab->interval_ns),
         .lost_ns = loss.lost_ns,
         .certain = first.label->flag("certain"),
         .victims = {inquiry.party(*loss.victim)},
         .culprit = culprit,
         .confirm = stall_confirmation(loss, first),
         .lead = {std::string(tabs::kBlame),
                  {.pids = {loss.victim->pid},
                   .focus = Filter::Focus{"cause", named_label(std::string(cause_name(loss.cause)))}}}});
  }
  return found;
}

}  // namespace kerntop
