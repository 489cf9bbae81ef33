// Threads that are blocked now, gathered under the root of their chain.
#include "findings/hangs.hpp"

#include <fmt/core.h>

#include <cmath>

#include "findings/loss_words.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

// A shorter wait behind a root that still runs is contention, and may be over in the next frame.
constexpr Value kHangAfterNs = kSecond;
// From this age, a lone waiter whose holder is well may be meant to wait.
constexpr Value kStandbyAfterNs = 60 * kSecond;

// All who wait behind one root for one thing. The longest chain is first, and then the oldest.
// Parents come last.
using Queue = std::vector<Hang>;

// A shell or a wrapper only shares the trouble of its child.
bool is_parent(const Hang& hang) { return &hang.kind() == &waits::child; }

// Of a bare D state or a disk, `blame` knows more, until the wait has lasted.
bool is_worth_telling(const Hang& hang) {
  constexpr Value kLongForDiskNs = 10 * kSecond;
  const Culprit root = Culprit::of(*hang.owner);
  return hang.age_ns >= kLongForDiskNs ||
         (root.is_known() ? root.kind != Culprit::Kind::disk : is_named(*hang.lock));
}

std::vector<Queue> queues_in(const Inquiry& inquiry) {
  std::vector<Queue> queues;
  FlatMap<size_t> places;
  for (Hang& hang : hangs_in(inquiry)) {
    if (!is_worth_telling(hang)) continue;
    const auto [place, is_new] = places.insert(queue_key(hang));
    if (is_new) *place = queues.size();
    (is_new ? queues.emplace_back() : queues[*place]).push_back(std::move(hang));
  }
  for (Queue& queue : queues)
    std::ranges::stable_sort(queue, std::greater(),
                             [](const Hang& hang) { return is_parent(hang) ? 0 : hang.steps().size(); });
  return queues;
}

// Those further along the first one's chain are named in the sentence, and are not counted here.
std::string queue_subject(const Inquiry& inquiry, const Queue& queue) {
  const Hang& first = queue[0];
  FlatMap<bool> named;
  for (const int64_t tid : first.thread->field_or_empty<std::vector<int64_t>>("chain"))
    named[static_cast<uint64_t>(tid)] = true;
  FlatMap<bool> others;
  bool alike = true;
  for (const Hang& hang : queue) {
    if (hang.process->key == first.process->key || is_parent(hang) ||
        named.find(static_cast<uint64_t>(hang.thread->tid)) != nullptr)
      continue;
    others[hang.process->key] = true;
    alike = alike && hang.process->name == first.process->name;
  }
  if (others.size() == 0) return subject_of(inquiry, first);
  return fmt::format("{} and {} other {}process{} have", inquiry.party(*first.process).words(), others.size(),
                     alike ? first.process->name + " " : "", others.size() == 1 ? "" : "es");
}

// The one whose own wait meets the root.
const Hang& nearest_to_root(const Queue& queue) {
  const auto nearest = std::find_if_not(queue.rbegin(), queue.rend(), is_parent);
  return nearest != queue.rend() ? *nearest : queue[0];
}

// Whether the chains end in a request to a server that seems well, which may take its time.
bool ends_in_patient_request(const Queue& queue) {
  const Label& root = *queue[0].owner;
  const Hang& nearest = nearest_to_root(queue);
  // A filter may have left out those who are nearer.
  return &nearest.kind() == &waits::answer && nearest.steps().size() == 1 && root.text("wait").empty() &&
         !root.flag("busy");
}

Harm harm_of(const Queue& queue) {
  const Hang& first = queue[0];
  if (first.root_is_halted()) return Harm::stops;
  const Value age_ns = std::ranges::max(queue, {}, &Hang::age_ns).age_ns;
  const bool is_patient = ends_in_patient_request(queue);
  size_t blocked = 0;  // the threads that wait for more than such a request, or a child
  for (const Hang& hang : queue)
    blocked += (is_patient && &hang.kind() == &waits::answer) || is_parent(hang) ? 0 : hang.tids.size();
  if (blocked == 0 && is_patient) return Harm::slows;
  if (blocked <= 1 && first.kind().may_be_by_design && first.owner->text("wait").empty())
    return age_ns >= kStandbyAfterNs ? Harm::maybe_standby : Harm::slows;
  return age_ns >= kHangAfterNs ? Harm::stops : Harm::slows;
}

std::string with_ids(std::string command, const Hang& hang) {
  const auto& tids = hang.thread->field_or_empty<std::vector<int64_t>>("chain");
  for (const auto& [stand_in, index] : {std::pair{kWaiterInCommand, 0U}, std::pair{kHolderInCommand, 1U}}) {
    for (size_t at = command.find(stand_in); at != std::string::npos; at = command.find(stand_in, at)) {
      if (index >= tids.size() || tids[index] == 0) return {};
      command.replace(at, stand_in.size(), std::to_string(tids[index]));
    }
  }
  return command;
}

std::string hang_confirmation(const Hang& hang) {
  if (hang.owner->flag("busy") && hang.owner->pid != 0)
    return fmt::format("top -H -b -n 1 -p {}", hang.owner->pid);
  // A mechanism that knows a better command leaves it on its lock.
  if (std::string own = with_ids(hang.lock->text("confirm"), hang); !own.empty()) return own;
  const WaitKind* kind = &hang.kind();
  if (kind == &waits::flock || kind == &waits::posix_lock || kind == &waits::ofd_lock ||
      kind == &waits::lease)
    return "lslocks --output COMMAND,PID,TYPE,MODE,BLOCKER,PATH";
  const bool has_other = hang.owner->pid != 0 && hang.owner->pid != hang.process->pid;
  if (hang.process->pid == 0) return {};
  return list_threads_command(std::to_string(hang.process->pid) +
                              (has_other ? fmt::format(",{}", hang.owner->pid) : ""));
}

// The net tab has no rows for name servers, or for the kernel's own connections.
bool is_on_connection(const Hang& hang) { return &hang.kind() != &waits::dns && &hang.kind() != &waits::nfs; }

FindingKind kind_of(const Hang& first, Harm harm) {
  if (first.owner->flag("deadlock")) return FindingKind::deadlock;
  const WaitKind* kind = &first.kind();
  if (kind == &waits::connect || kind == &waits::dns ||
      Culprit::of(*first.owner).kind == Culprit::Kind::network)
    return FindingKind::network;
  return harm == Harm::slows ? FindingKind::stall : FindingKind::hang;
}

// The processes that stand between a hang's victim and its root.
void add_go_betweens(const Inquiry& inquiry, const Hang& hang, std::vector<int32_t>& into) {
  constexpr size_t kMostGoBetweens = 64;
  const auto& tids = hang.thread->field_or_empty<std::vector<int64_t>>("chain");
  const auto& pids = hang.thread->field_or_empty<std::vector<int64_t>>("chain_pids");
  for (size_t step = 1; step < std::min(hang.steps().size(), tids.size()); ++step) {
    const int32_t pid =
        step < pids.size() ? static_cast<int32_t>(pids[step]) : inquiry.party_of_thread(tids[step], {}).pid;
    if (pid != 0 && into.size() < kMostGoBetweens && std::ranges::find(into, pid) == into.end())
      into.push_back(pid);
  }
}

bool ends_in_employee(const Queue& queue) { return queue[0].owner->flag("works_for_others"); }

// A kernel thread that works for others is not the culprit, where `blame` has found whom it works for.
void pass_on_to_employer(const Inquiry& inquiry, const Queue& queue, const std::vector<Loss>& blamed,
                         Finding& finding) {
  const Label& root = *queue[0].owner;
  for (const Loss& loss : blamed) {
    const auto is_victim = [&](const Hang& hang) {
      return hang.process->key == loss.victim->key && hang.kind().cause == loss.cause;
    };
    // The holders of the victim's other locks have shares too, but those are on no disk.
    const auto share =
        std::ranges::find_if(loss.shares, [](const Share& each) { return is_named(*each.device); });
    if (share == loss.shares.end() || std::ranges::none_of(queue, is_victim)) continue;
    const Share& main = *share;
    if (!main.culprit.is_known() || main.label->pid == root.pid) continue;
    finding.culprit = culprit_party(inquiry, main);
    finding.certain = finding.certain && main.label->flag("certain");
    finding.sentence +=
        (main.label->pid != 0 ? ", behind " : ", because of ") + culprit_words(inquiry, loss, main);
    return;
  }
}

Finding finding_of(const Inquiry& inquiry, const Queue& queue, const std::vector<Loss>& blamed) {
  constexpr size_t kMostEvidence = 10;
  const Hang& first = queue[0];
  const Culprit root = Culprit::of(*first.owner);
  const Harm harm = harm_of(queue);
  Finding finding{
      .id = queue_key(first),
      .kind = kind_of(first, harm),
      .harm = harm,
      .sentence = tell_chain(inquiry, first, queue_subject(inquiry, queue)) +
                  (harm == Harm::maybe_standby ? "; it may be a standby" : ""),
      .since_ns = inquiry.frame.time_ns,
      .certain = first.owner->flag("certain"),
      .culprit = root.kind == Culprit::Kind::process ? inquiry.party(*first.owner) : Party::of(root),
      .confirm = hang_confirmation(nearest_to_root(queue)),
      .lead = {std::string(tabs::kStuck), {.focus = Filter::Focus{"owner", first.owner}}}};
  for (const Hang& hang : queue) {
    finding.add_victim(inquiry.party(*hang.process));
    add_go_betweens(inquiry, hang, finding.passes_through);
    finding.lost_ns = saturating_sum(finding.lost_ns, hang.lost_ns);
    finding.since_ns = std::min(finding.since_ns, std::max<int64_t>(inquiry.frame.time_ns - hang.age_ns, 1));
    finding.lead.filter.pids.push_back(hang.process->pid);
    // A root has one row for those who certainly wait for it, and another for the guesses.
    if (hang.owner->key != first.owner->key) finding.lead.filter.focus.reset();
    if (&hang != &first && finding.evidence.size() < kMostEvidence)
      finding.evidence.push_back(tell_chain(inquiry, hang, subject_of(inquiry, hang)));
  }
  if (ends_in_employee(queue)) pass_on_to_employer(inquiry, queue, blamed, finding);
  if (finding.kind == FindingKind::network && is_on_connection(nearest_to_root(queue)))
    finding.lead = {std::string(tabs::kNet), {.pids = finding.lead.filter.pids}};
  const double threads =
      static_cast<double>(finding.lost_ns) / static_cast<double>(inquiry.tab(tabs::kStuck)->interval_ns);
  finding.size = threads > 1 ? 1 + std::log(threads) : threads;
  // A wait that may be meant must not keep a real stall out of the headline.
  constexpr double kMaybeMeantSize = 0.1;
  if (harm == Harm::slows && first.age_ns >= kHangAfterNs) finding.size = kMaybeMeantSize;
  // Contention is one finding, whether or not a tick happens to catch a waiter.
  if (harm == Harm::slows && first.age_ns < kHangAfterNs)
    finding.id = stall_id(first.kind().cause, finding.culprit);
  return finding;
}

}  // namespace

std::vector<Finding> rules::hangs(const Inquiry& inquiry) {
  const std::vector<Queue> queues = queues_in(inquiry);
  const auto blamed =
      std::ranges::any_of(queues, ends_in_employee) ? losses(inquiry, 0) : std::vector<Loss>();
  std::vector<Finding> found;
  found.reserve(queues.size());
  for (const Queue& queue : queues) found.push_back(finding_of(inquiry, queue, blamed));
  return found;
}

}  // namespace kerntop
