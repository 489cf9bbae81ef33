// Time that processes lose to others, as `blame` deals it out.
#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/hangs.hpp"
#include "findings/loss_weights.hpp"
#include "findings/loss_words.hpp"
#include "findings/ranking.hpp"
#include "findings/rules.hpp"
#include "model/device_names.hpp"

namespace kerntop {
namespace {

// A second culprit is named if it comes this near the first. From the second part on, the two are ordered by
// pid, so that the sentence does not change as they overtake each other.
constexpr double kWorthNaming = 0.25;
constexpr double kLevelWith = 0.6;

// The heaviest, and a second that comes near it.
std::vector<Share> culprits_to_name(const Loss& loss) {
  std::vector<Share> shares = loss.shares;
  const auto is_many = [](const Share& share) { return share.culprit.kind == Culprit::Kind::many_processes; };
  if (!std::ranges::all_of(shares, is_many)) std::erase_if(shares, is_many);
  std::ranges::stable_sort(shares, std::greater(),
                           [&](const Share& share) { return weighed_ns(loss, share); });
  // A process has one share for what is certain, and another for what is guessed.
  if (shares.size() > 1 && shares[0].label->pid != 0 && shares[1].label->pid == shares[0].label->pid)
    shares.erase(shares.begin() + 1);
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

// Such as "writes /backup/pack.tmp at 480M/s", of a process's row in a view by operation and file; or
// nothing.
std::string main_transfer(View& view, View::Row user) {
  const View::Row operation = view.children(user).first;
  const View::Row file = view.children(operation).first;
  const std::string& verb = view.label(operation).name;
  const Value bytes = view.value(operation, "bytes");
  if ((verb != "read" && verb != "write") || bytes <= 0 || !is_named(view.label(user))) return {};
  const bool one_file = is_named(view.label(file)) && view.value(file, "bytes") > bytes / 2;
  return fmt::format("{}s {}at {}/s", verb, one_file ? caption(view.label(file)) + " " : "",
                     format_rate(Unit::bytes, bytes, view.snapshot().interval_ns));
}

// What a process, or with none anybody, does most on a device: ", which writes /backup/pack.tmp at 480M/s".
std::string disk_work(const Frame& frame, const LabelPtr& process, const Label& device) {
  std::optional<View> view = view_of(frame, tabs::kDisk, process ? Filter{.pids = {process->pid}} : Filter(),
                                     {"device", "process", "operation", "file"}, "bytes");
  const View::Rows devices = view ? view->children(View::kRoot) : View::Rows();
  if (!view || devices.empty() || !is_named(device)) return {};
  View::Row row = devices.first;
  while (row != devices.last && view->label(row).name != device.name) ++row;
  // A process may reach the same hardware through a loop device or another volume.
  const bool is_indirect = row == devices.last;
  if (is_indirect && !process) return {};
  if (is_indirect) row = devices.first;
  const View::Row user = view->children(row).first;
  const std::string transfer = main_transfer(*view, user);
  if (transfer.empty()) return {};
  return fmt::format(", {} {}{}", process ? "which" : "while " + caption(view->label(user)), transfer,
                     is_indirect ? " on " + usual_name(view->label(row)) : "");
}

// Such as ", which takes 300ms a request".
std::string disk_pace(const Frame& frame, const LabelPtr& device) {
  std::optional<View> view =
      view_of(frame, tabs::kDisk, {.focus = Filter::Focus{"device", device}}, {"device"}, "requests");
  if (!view) return ", which is slow";
  const Value requests = view->value(View::kRoot, "requests");
  if (requests <= 0) return ", which is slow or stands still";
  return fmt::format(", which takes {} a request",
                     format_duration(std::max<Value>(view->value(View::kRoot, "wait_ns"), 0) / requests));
}

// What the culprit does meanwhile, or nothing.
std::string culprit_activity(const Frame& frame, const Loss& loss, const Share& share) {
  if (share.culprit.kind == Culprit::Kind::dirty_limit) return disk_work(frame, nullptr, *share.device);
  if (share.culprit.kind == Culprit::Kind::disk && loss.cause == Cause::disk)
    return disk_pace(frame, share.device);
  if (share.label->pid == 0 || loss.is_own(share)) return {};
  const std::string& doing = share.label->text("doing");
  return loss.cause == Cause::lock && !doing.empty() ? ", which is " + doing
                                                     : disk_work(frame, share.label, *share.device);
}

std::string accusation(const Inquiry& inquiry, const Loss& loss, const std::vector<Share>& named) {
  const Share& first = named[0];
  const auto part = [&](Value time_ns) {
    return share_of(time_ns, loss.lost_ns) > 0.95 ? "" : format_percent(time_ns, loss.lost_ns) + " of it ";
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
  const bool is_rival =
      first.culprit.type() != CulpritType::limit && first.culprit.kind != Culprit::Kind::disk;
  const char* link = is_rival && loss.cause != Cause::memory ? "behind" : "because of";
  std::string text = fmt::format(", {}{} {}", part(first.caused_ns), link, culprit);
  if (named.size() > 1)
    return text + fmt::format(" and {} {} {}", format_percent(named[1].caused_ns, loss.lost_ns), link,
                              culprit_words(inquiry, loss, named[1]));
  return text + culprit_activity(inquiry.frame, loss, first);
}

std::string time_words(const Loss& loss) {
  const std::string part =
      format_percent(std::min(loss.lost_ns / loss.threads, loss.interval_ns), loss.interval_ns);
  return loss.threads > 1 ? fmt::format("{} of the time of {} threads", part, loss.threads)
                          : part + " of its time";
}

std::string stall_confirmation(const Loss& loss, const Share& share) {
  const auto cgroup_file = [&](const char* name) {
    return "cat " + shell_word("/sys/fs/cgroup" + share.cgroup->name + "/" + name);
  };
  if (share.culprit.is_cgroup_limit() && is_named(*share.cgroup))
    return cgroup_file(loss.cause == Cause::quota    ? "cpu.stat"
                       : loss.cause == Cause::memory ? "memory.events"
                                                     : "io.pressure");
  if (share.culprit.kind == Culprit::Kind::raid_sync) return "cat /proc/mdstat";
  if (share.culprit.kind == Culprit::Kind::memory_shortage) return "vmstat -w 1 3";
  if (share.culprit.type() == CulpritType::device && loss.cause == Cause::disk) return "iostat -xN 1 3";
  if (loss.victim->pid == 0) return {};
  const std::string pids =
      std::to_string(loss.victim->pid) +
      (share.label->pid != 0 && !loss.is_own(share) ? fmt::format(",{}", share.label->pid) : "");
  if (loss.cause == Cause::cpu) return "pidstat -u -t -p " + pids + " 1 3";
  if (loss.cause == Cause::memory) return "pidstat -r -p " + pids + " 1 3";
  return loss.cause == Cause::disk ? "pidstat -d -p " + pids + " 1 3" : list_threads_command(pids);
}

// A chain says more of the same time.
void leave_out_told(Loss& loss, const Inquiry& inquiry, const ToldHangs& told) {
  std::erase_if(loss.shares, [&](const Share& share) {
    const bool is_told = told.covers(loss.victim->pid, loss.cause, culprit_party(inquiry, share));
    if (is_told) loss.lost_ns -= std::min(share.caused_ns, loss.lost_ns);
    return is_told;
  });
}

// The amounts are those of the interval, and the words those of the last few seconds.
Finding stall_finding(const Inquiry& inquiry, const Loss& loss, const Loss& lately, LossWeight weight) {
  const std::vector<Share> named = culprits_to_name(lately);
  const Share& first = named[0];
  const Party culprit = is_crowd(lately, named)
                            ? Party::thing(CulpritType::process, "many processes", lately.crowd->name)
                            : culprit_party(inquiry, first);
  return {.id = stall_id(loss.cause, culprit),
          .harm = weight.harm,
          .size = weight.size,
          .sentence = fmt::format(
              "{} spent {} {}{}", inquiry.party(*loss.victim).words(loss.victim->exited ? "exited" : ""),
              time_words(loss), activity_words(inquiry, lately, first), accusation(inquiry, lately, named)),
          .lost_ns = loss.lost_ns,
          .certain = first.label->flag("certain"),
          .victims = {inquiry.party(*loss.victim)},
          .culprit = culprit,
          .confirm = stall_confirmation(loss, first),
          .lead = {std::string(tabs::kBlame),
                   {.pids = {loss.victim->pid},
                    .focus = Filter::Focus{"cause", named_label(std::string(cause_name(loss.cause)))}}}};
}

// A chain that ends at a disk, or at a kernel thread that waits for one, does not say who keeps the disk
// busy. A stall that does takes the place of that hang's finding.
void take_over_hang(Finding& stall, const Inquiry& inquiry, const Loss& lately) {
  const std::vector<Share> named = culprits_to_name(lately);
  const Share& first = named[0];
  if (!is_named(*first.device) || !first.culprit.is_known() || first.culprit.kind == Culprit::Kind::disk ||
      lately.is_own(first))
    return;
  const auto hang = std::ranges::find_if(inquiry.found, [&](const Finding& each) {
    const bool is_for_disk =
        each.culprit.type == CulpritType::device || each.culprit.type == CulpritType::unknown;
    return each.kind == FindingKind::hang && each.harm == Harm::stops &&
           (is_for_disk || lately.cause == Cause::lock) &&
           std::ranges::find(each.victims, stall.victims[0]) != each.victims.end();
  });
  if (hang == inquiry.found.end()) return;
  Value age_ns = 0;
  for (const Hang& each : hangs_in(inquiry)) {
    const bool is_it = each.process->pid == lately.victim->pid && !each.root_is_halted() &&
                       (each.kind().cause == lately.cause || each.kind().cause == Cause::other);
    if (is_it) age_ns = std::max(age_ns, each.age_ns);
  }
  if (age_ns == 0) return;
  stall.id = hang->id;
  stall.kind = hang->kind;
  stall.harm = hang->harm;
  stall.size += weight_of(*hang);
  stall.lost_ns = 0;  // the hang has it, and the two are merged
  stall.sentence = fmt::format("{} has spent at least {} {}{}", stall.victims[0].words(), format_age(age_ns),
                               activity_words(inquiry, lately, first), accusation(inquiry, lately, named));
}

}  // namespace

std::vector<Finding> rules::stalls(const Inquiry& inquiry) {
  const SnapshotPtr tab = inquiry.tab(tabs::kBlame);
  if (!tab) return {};
  std::vector<Loss> present =
      losses(inquiry, static_cast<Value>(kFriction * static_cast<double>(tab->interval_ns)));
  if (present.empty()) return {};
  std::vector<Loss> recent = recent_losses(inquiry, present);
  const Appetites appetites(inquiry);
  const ToldHangs told(inquiry.found);

  std::vector<Finding> found;
  for (size_t index = 0; index < present.size(); ++index) {
    Loss& loss = present[index];
    Loss& lately = recent[index];
    leave_out_told(loss, inquiry, told);
    leave_out_told(lately, inquiry, told);
    if (loss.shares.empty() || lately.shares.empty()) continue;
    const LossWeight weight = weigh(loss, lately, appetites);
    if (weight.size <= 0) continue;
    take_over_hang(found.emplace_back(stall_finding(inquiry, loss, lately, weight)), inquiry, lately);
  }
  return found;
}

}  // namespace kerntop
