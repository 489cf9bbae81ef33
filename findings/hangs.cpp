#include "findings/hangs.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace kerntop {
namespace {

const std::vector<int64_t>& chain_of(const Hang& hang) {
  return hang.thread->field_or_empty<std::vector<int64_t>>("chain");
}

// A member with its container, unless that is the container of the member before.
std::string placed_member(const Inquiry& inquiry, const Hang& hang, size_t index, const std::string& remark) {
  const auto container_of = [&](size_t member) {
    const bool is_root = chain_of(hang)[member] == hang.owner->tid;
    return is_root ? inquiry.party(*hang.owner).container
                   : inquiry.party_of_thread(chain_of(hang)[member], {}).container;
  };
  Party member{.name = member_name(hang, index), .container = container_of(index)};
  if (member.container == container_of(index - 1)) member.container.clear();
  return member.words(remark);
}

std::string member_condition(const Hang& hang, size_t index) {
  const std::vector<std::string>& conditions = hang.thread->texts("chain_conditions");
  return index < conditions.size() ? conditions[index] : "";
}

// Whether the next member's name completes the step's words.
bool is_open_ended(const Hang& hang, size_t index) {
  const auto& steps = hang.thread->field_or_empty<std::vector<int64_t>>("chain_open_ended");
  return std::ranges::count(steps, static_cast<int64_t>(index)) != 0;
}

// One waits "on" a channel "for" somebody, and "for" a thing that is "held by" somebody.
std::string words_before_holder(const Hang& hang, size_t index) {
  if (is_open_ended(hang, index)) return " ";
  return hang.steps()[index].starts_with("on ") ? " for " : ", held by ";
}

std::string remark_on_root(const Label& owner) {
  if (owner.flag("deadlock")) return {};
  std::vector<std::string> remarks{owner.text("condition"), owner.flag("certain") ? "" : "a guess"};
  std::erase(remarks, "");
  return join(remarks, "; ");
}

// What is to be said of the root, after the last wait and the name of whoever it is for.
std::string chain_ending(const Hang& hang) {
  const Label& owner = *hang.owner;
  if (owner.flag("deadlock")) {
    const std::vector<int64_t>& tids = chain_of(hang);
    return tids.size() > 1 && tids.front() == tids.back() ? ": a deadlock" : ", which is in a deadlock";
  }
  const Culprit root = Culprit::of(owner);
  if (root.kind == Culprit::Kind::frozen_file_system) return " (fsfreeze -u thaws it)";
  if (root.kind == Culprit::Kind::disk)
    return " on " + root.words() + (owner.flag("certain") ? "" : " (a guess)");
  if (root.kind == Culprit::Kind::network)
    return remark_on_root(owner).empty() ? "" : " (" + remark_on_root(owner) + ")";
  return owner.text("wait").empty() ? "" : ", which waits " + owner.text("wait");
}

uint64_t party_key(const Party& party) {
  return party.pid != 0 ? static_cast<uint64_t>(party.pid) : hash_text(party.name);
}

}  // namespace

const WaitKind& Hang::kind() const {
  const WaitKind* known = WaitKind::with_type(type->name);
  return known != nullptr ? *known : is_named(*lock) ? waits::kernel_lock : waits::nameless;
}

bool Hang::root_is_halted() const {
  const std::string& state = owner->text("task_state");
  // A frozen task has no letter of its own.
  return owner->flag("deadlock") || state == "T" || state == "t" ||
         owner->text("condition") == kFrozenCondition ||
         Culprit::of(*owner).kind == Culprit::Kind::frozen_file_system;
}

std::vector<Hang> hangs_in(const Inquiry& inquiry, bool by_stack) {
  const SnapshotPtr tab = inquiry.tab(tabs::kStuck);
  if (!tab) return {};
  const auto levels = tab->spec->resolve({"process", "thread", "owner", "lock", "type", "stack"});
  const auto age = tab->spec->measure("age_ns");
  if (!levels || !age) return {};
  std::vector<Hang> hangs;
  FlatMap<size_t> places;
  for (const uint32_t fact : inquiry.filter.select(*tab)) {
    const auto label = [&](size_t level) -> const LabelPtr& { return tab->label(fact, (*levels)[level]); };
    const std::vector<std::string>& waits = label(1)->texts("chain_waits");
    if (waits.empty()) continue;
    uint64_t key = mix(mix(label(0)->key, label(2)->key), hash_text(waits[0]));
    if (by_stack) key = mix(mix(key, label(5)->key), hash_text(join(label(1)->texts("user_frames"), " ")));
    const auto [place, is_new] = places.insert(key);
    if (is_new) *place = hangs.size();
    Hang& hang = is_new ? hangs.emplace_back() : hangs[*place];
    const Value age_ns = std::max<Value>(tab->values_of(fact)[*age], 0);
    if (is_new || age_ns > hang.age_ns)
      hang = {label(0),       label(1), label(2),     label(3),
              label(4),       age_ns,   hang.lost_ns, std::move(hang.tids),
              hang.goroutines};
    hang.lost_ns = saturating_sum(hang.lost_ns, std::min(age_ns, tab->interval_ns));
    hang.tids.push_back(label(1)->tid);
    if (const auto* count = label(1)->field<int64_t>("goroutines"))
      hang.goroutines = saturating_sum(hang.goroutines, *count);
  }
  std::stable_sort(hangs.begin(), hangs.end(),
                   [](const Hang& left, const Hang& right) { return left.age_ns > right.age_ns; });
  return hangs;
}

std::string member_name(const Hang& hang, size_t index) {
  const std::vector<std::string>& names = hang.thread->texts("chain_names");
  return index < std::min(chain_of(hang).size(), names.size())
             ? fmt::format("{} {}", names[index], chain_of(hang)[index])
             : "";
}

std::string whole_step(const Hang& hang, size_t index) {
  const std::string& step = hang.steps()[index];
  if (!is_open_ended(hang, index)) return step;
  const std::string next = member_name(hang, index + 1);
  return step + " " + (next.empty() ? "(unknown)" : next);
}

std::string subject_of(const Inquiry& inquiry, const Hang& hang) {
  if (hang.goroutines > 0)
    return inquiry.party(*hang.process)
               .words(fmt::format("{} goroutine{}", hang.goroutines, hang.goroutines == 1 ? "" : "s")) +
           " has";
  return inquiry.party(*hang.process)
             .words(hang.tids.size() > 1 ? fmt::format("{} threads", hang.tids.size()) : "") +
         " has";
}

std::string tell_chain(const Inquiry& inquiry, const Hang& hang, const std::string& subject) {
  // Of a longer chain, the first and the last steps are told.
  constexpr size_t kMostSteps = 4;
  const std::vector<std::string>& steps = hang.steps();
  std::string text = fmt::format("{} waited at least {} ", subject, format_age(hang.age_ns));
  for (size_t step = 0; step < steps.size(); ++step) {
    if (step == kMostSteps - 1 && steps.size() > kMostSteps) {
      text += ", and so on to " + member_name(hang, steps.size() - 1);
      step = steps.size() - 1;
    }
    const bool has_holder = !member_name(hang, step + 1).empty();
    text += (step == 0 ? "" : ", which waits ") + (has_holder ? steps[step] : whole_step(hang, step));
    if (!has_holder) continue;
    const bool is_root = step + 1 == steps.size();
    text += words_before_holder(hang, step) +
            placed_member(inquiry, hang, step + 1,
                          is_root ? remark_on_root(*hang.owner) : member_condition(hang, step + 1));
  }
  return text + chain_ending(hang);
}

std::string list_threads_command(const std::string& pids) {
  return "ps -L -o pid,tid,stat,wchan:32,comm -p " + pids;
}

uint64_t queue_key(const Hang& hang) {
  const uint64_t root = mix(hash_text(hang.owner->name), static_cast<uint64_t>(hang.owner->tid));
  const bool is_one_thing =
      hang.owner->flag("deadlock") || Culprit::of(*hang.owner).kind == Culprit::Kind::disk;
  // Those who wait for one peer do so in many ways: in its queue, to get into that, or for its answer.
  const std::string& peer = hang.thread->text("chain_peer");
  return is_one_thing ? root : mix(root, hash_text(peer.empty() ? hang.steps().back() : peer));
}

uint64_t stall_id(Cause cause, const Party& culprit) {
  return mix(mix(hash_text(cause_name(cause)), party_key(culprit)),
             culprit.pid != 0 ? 0 : hash_text(culprit.cgroup));
}

ToldHangs::ToldHangs(const std::vector<Finding>& found) {
  for (const Finding& finding : found) {
    if (finding.lead.tab != tabs::kStuck && finding.kind != FindingKind::network) continue;
    for (const Party& victim : finding.victims) {
      for (const Party& culprit : {finding.culprit, Party()})
        told_[mix(party_key(victim), party_key(culprit))] = true;
    }
  }
}

bool ToldHangs::covers(int32_t victim, Cause cause, const Party& culprit) const {
  return (cause == Cause::lock || cause == Cause::peer || cause == Cause::other) &&
         told_.find(mix(static_cast<uint64_t>(victim), party_key(culprit))) != nullptr;
}

}  // namespace kerntop
