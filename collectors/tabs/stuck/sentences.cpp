#include <fmt/core.h>

#include "base/text.hpp"
#include "collectors/tabs/stuck/tab.hpp"
#include "model/view.hpp"

namespace kerntop {
namespace {

template <typename T>
const T& field_or_empty(const Label& label, std::string_view name) {
  static const T empty{};
  const T* value = label.field<T>(name);
  return value != nullptr ? *value : empty;
}

const std::vector<std::string>& texts(const Label& label, std::string_view name) {
  return field_or_empty<std::vector<std::string>>(label, name);
}

// The threads of one process that wait in the same way behind one root. The labels are the oldest's.
struct Hang {
  LabelPtr process;
  LabelPtr thread;
  LabelPtr owner;
  LabelPtr lock;
  LabelPtr type;
  Value age_ns = 0;
  Value lost_ns = 0;
  std::vector<int32_t> tids;
};

// Oldest first. Nothing for a recording from before chains were put into words.
std::vector<Hang> hangs_in(const Frame& frame, const Filter& filter, bool by_stack) {
  const SnapshotPtr tab = frame.tab("stuck");
  if (!tab) return {};
  const auto levels = tab->spec->resolve({"process", "thread", "owner", "lock", "type", "stack"});
  const auto age = tab->spec->measure("age_ns");
  if (!levels || !age) return {};
  std::vector<Hang> hangs;
  FlatMap<size_t> places;
  for (const uint32_t fact : filter.select(*tab)) {
    const auto label = [&](size_t level) -> const LabelPtr& { return tab->label(fact, (*levels)[level]); };
    const std::vector<std::string>& waits = texts(*label(1), "chain_waits");
    if (waits.empty()) continue;
    uint64_t key = mix(mix(label(0)->key, label(2)->key), hash_text(waits[0]));
    if (by_stack) key = mix(mix(key, label(5)->key), hash_text(join(texts(*label(1), "user_frames"), " ")));
    const auto [place, is_new] = places.insert(key);
    if (is_new) *place = hangs.size();
    Hang& hang = is_new ? hangs.emplace_back() : hangs[*place];
    const Value age_ns = std::max<Value>(tab->values_of(fact)[*age], 0);
    if (is_new || age_ns > hang.age_ns)
      hang = {label(0), label(1), label(2), label(3), label(4), age_ns, hang.lost_ns, std::move(hang.tids)};
    hang.lost_ns = saturating_sum(hang.lost_ns, std::min(age_ns, tab->interval_ns));
    hang.tids.push_back(label(1)->tid);
  }
  std::stable_sort(hangs.begin(), hangs.end(),
                   [](const Hang& left, const Hang& right) { return left.age_ns > right.age_ns; });
  return hangs;
}

// Such as "backup 4410"; empty past the chain's last task.
std::string member_name(const Label& thread, size_t index) {
  const auto& tids = field_or_empty<std::vector<int64_t>>(thread, "chain");
  const std::vector<std::string>& names = texts(thread, "chain_names");
  return index < std::min(tids.size(), names.size()) ? fmt::format("{} {}", names[index], tids[index]) : "";
}

// What is to be said of the root, after the last wait and the name of whoever it is for.
std::string ending(const Hang& hang) {
  const Label& owner = *hang.owner;
  if (owner.flag("deadlock")) {
    const auto& tids = field_or_empty<std::vector<int64_t>>(*hang.thread, "chain");
    return tids.size() > 1 && tids.front() == tids.back() ? ": a deadlock" : ", which is in a deadlock";
  }
  if (!is_named(owner) || owner.name == "[fsfreeze]") return is_named(owner) ? " (fsfreeze -u thaws it)" : "";
  const std::string guess = owner.flag("certain") ? "" : "a guess";
  if (owner.field<std::string>("task_state") == nullptr)
    return " on " + unbracketed(owner.name) + (guess.empty() ? "" : " (a guess)");
  const auto& wait = field_or_empty<std::string>(owner, "wait");
  std::string remark = field_or_empty<std::string>(owner, "condition");
  remark += (remark.empty() || guess.empty() ? "" : "; ") + guess;
  return (remark.empty() ? "" : " (" + remark + ")") + (wait.empty() ? "" : ", which waits " + wait);
}

std::string tell(const Hang& hang) {
  // Of a longer chain, the first and the last steps are told.
  constexpr size_t kMostSteps = 4;
  const std::vector<std::string>& waits = texts(*hang.thread, "chain_waits");
  std::string text = fmt::format("{}{} has waited at least {} ", caption(*hang.process),
                                 hang.tids.size() > 1 ? fmt::format(" ({} threads)", hang.tids.size()) : "",
                                 format_duration(hang.age_ns));
  for (size_t step = 0; step < waits.size(); ++step) {
    if (step == kMostSteps - 1 && waits.size() > kMostSteps) {
      text += ", and so on to " + member_name(*hang.thread, waits.size() - 1);
      step = waits.size() - 1;
    }
    text += (step == 0 ? "" : ", which waits ") + waits[step];
    if (const std::string holder = member_name(*hang.thread, step + 1); !holder.empty())
      text += (waits[step].starts_with("on ") ? " for " : ", held by ") + holder;
  }
  return text + ending(hang);
}

// A standby waits for a file lock, and a pager's writer for room, for as long as all is well.
bool may_be_by_design(const Hang& hang) {
  const std::string& type = hang.type->name;
  const auto& condition = field_or_empty<std::string>(*hang.owner, "condition");
  const bool root_is_well =
      !hang.owner->flag("deadlock") && !condition.starts_with("stopped") && condition != "frozen" &&
      field_or_empty<std::string>(*hang.owner, "wait").empty() && hang.owner->name != "[fsfreeze]";
  return root_is_well && (type == "flock" || type == "posix_lock" || type == "ofd_lock" || type == "pipe");
}

// A wait fades, so that it cannot keep a new stall out of the headline: to a half in 10 s, and below any
// other stall within minutes. One that cannot be by design is news when it is first seen, however old it is
// by then.
double urgency_of(const Hang& hang, int64_t interval_ns) {
  constexpr double kHalvedAfterNs = 10.0 * kSecond;
  constexpr double kMostThreads = 4;
  constexpr double kDeadlockWeight = 5;
  const auto age_ns = static_cast<double>(hang.age_ns);
  const auto found_age_ns = static_cast<double>(field_or_empty<int64_t>(*hang.thread, "found_age_ns"));
  const double stale =
      (may_be_by_design(hang) ? age_ns : std::clamp(age_ns - found_age_ns, 0.0, age_ns)) / kHalvedAfterNs;
  const double threads =
      std::min(static_cast<double>(hang.lost_ns) / static_cast<double>(interval_ns), kMostThreads);
  // Among equals, the longer chain tells more.
  const double length =
      1 + std::min(static_cast<double>(texts(*hang.thread, "chain_waits").size()), 10.0) / 20;
  return (hang.owner->flag("deadlock") ? kDeadlockWeight : 1) * length * threads / (1 + stale * stale);
}

std::vector<Finding> stuck_findings(const Frame& frame, const Filter& filter) {
  std::vector<Finding> findings;
  for (const Hang& hang : hangs_in(frame, filter, false)) {
    const bool has_culprit = is_named(*hang.owner) && !hang.owner->name.starts_with("[disk ");
    // Of a bare D state or a disk, the other tabs know more.
    if (!has_culprit && (!is_named(*hang.lock) || is_named(*hang.owner))) continue;
    const bool deadlock = hang.owner->flag("deadlock");
    const uint64_t root = mix(hash_text(hang.owner->name), static_cast<uint64_t>(hang.owner->tid));
    findings.push_back(
        {.identity = deadlock ? root : mix(root, hash_text(texts(*hang.thread, "chain_waits").back())),
         .victim = hang.process,
         .sentence = tell(hang),
         .lost_ns = hang.lost_ns,
         .urgency = urgency_of(hang, frame.tab("stuck")->interval_ns),
         .depth = has_culprit ? Finding::Depth::chain : Finding::Depth::victim,
         .incident_at_once = deadlock});
  }
  return findings;
}

void add_member(const std::string& title, const std::string& kernel, const std::string& user, Section& into) {
  into.lines.push_back(title);
  if (!kernel.empty()) into.lines.push_back("    kernel: " + kernel);
  if (!user.empty()) into.lines.push_back("    user:   " + user);
}

Section explain_hang(const Hang& hang) {
  constexpr size_t kMostTids = 8;
  const auto stack = [](const Label& label, std::string_view field) {
    return join(texts(label, field), " < ");
  };
  const auto between = [&](std::string_view field, size_t index) {
    return index < texts(*hang.thread, field).size() ? texts(*hang.thread, field)[index] : std::string();
  };
  Section section{"Chain of waits", {tell(hang) + "."}};
  const std::vector<std::string>& waits = texts(*hang.thread, "chain_waits");
  std::string who = member_name(*hang.thread, 0) + " waits ";
  if (hang.tids.size() > 1) {
    who = fmt::format("{} threads (", hang.tids.size());
    for (size_t index = 0; index < std::min(hang.tids.size(), kMostTids); ++index)
      who += fmt::format("{}{}", index == 0 ? "" : ", ", hang.tids[index]);
    who += hang.tids.size() > kMostTids ? ", ...) wait " : ") wait ";
  }
  add_member("  " + who + waits[0], stack(*hang.thread, "frames"), stack(*hang.thread, "user_frames"),
             section);
  for (size_t step = 1; step < waits.size(); ++step) {
    add_member(fmt::format("  {} waits {}", member_name(*hang.thread, step), waits[step]),
               between("between_stacks", step - 1), between("between_user_stacks", step - 1), section);
  }
  const auto& cgroup = field_or_empty<std::string>(*hang.owner, "cgroup");
  add_member(fmt::format("  {}{} is the root", caption(*hang.owner), cgroup.empty() ? "" : " in " + cgroup),
             stack(*hang.owner, "frames"), stack(*hang.owner, "user_frames"), section);
  return section;
}

std::vector<Section> stuck_explanation(const Frame& frame, const Filter& process) {
  constexpr size_t kMostChains = 10;
  const std::vector<Hang> hangs = hangs_in(frame, process, true);
  std::vector<Section> sections;
  for (size_t index = 0; index < std::min(hangs.size(), kMostChains); ++index)
    sections.push_back(explain_hang(hangs[index]));
  if (hangs.size() > kMostChains)
    sections.back().lines.push_back(
        fmt::format("{} newer chains are left out; the stuck tab has them.", hangs.size() - kMostChains));
  return sections;
}

std::string stuck_evidence(const Frame& frame, const Filter& victim, const Measure& explained) {
  if (explained.id != "lock_wait_ns") {
    const auto stack = largest_path(frame, "stuck", victim, {"stack"});
    return !stack.empty() && is_named(*stack[0]) ? ", now in " + caption(*stack[0]) : "";
  }
  const auto now = largest_path(frame, "stuck", victim, {"owner", "lock"});
  if (now.empty() || !is_named(*now[1])) return {};
  const std::string text = ", now on " + now[1]->name;
  if (now[0]->flag("deadlock")) return text + " in a deadlock with " + holder_caption(*now[0]);
  return is_named(*now[0]) ? text + " behind " + holder_caption(*now[0]) : text;
}

}  // namespace

std::string unbracketed(const std::string& name) {
  return name.size() > 2 ? name.substr(1, name.size() - 2) : name;
}

Sentences stuck_sentences() {
  return {.findings = stuck_findings, .evidence = stuck_evidence, .explain = stuck_explanation};
}

}  // namespace kerntop
