// What the kernel logged in the last hour, except for the crashes of processes.
#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/concerns.hpp"
#include "findings/kills.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

// After this long, what is over is no reason to page anybody.
constexpr int64_t kPagesForNs = 900 * kSecond;

Party victim_in(const RecordedConcern& concern) {
  const auto* victim = concern.first(role::kVictim);
  return victim != nullptr ? victim->party : Party{CulpritType::process, concern.subject()};
}

std::string log_search(const std::string& pattern) {
  return "dmesg -T | grep -F -A 12 -- " + shell_word(pattern);
}

void tell_kill(const RecordedConcern& concern, const std::string& ago, Finding& finding) {
  const Party victim = victim_in(concern);
  const std::string& limiter = concern.text("limit_cgroup");
  const std::string& constraint = concern.text("detail");
  finding.culprit = kills::what_ran_out(constraint, limiter);
  std::string limit = constraint == "memory.max" ? "at memory.max"
                      : constraint == "machine"
                          ? "when the machine ran out of memory"
                          : "when the nodes that " + finding.culprit.name + " allows were full";
  if (concern.has("limit_bytes")) limit += " of " + format_value(Unit::bytes, concern.number("limit_bytes"));
  if (!limiter.empty()) limit += " in cgroup " + limiter;
  const bool follows = concern.has("leader_pid");
  if (const int64_t pid = follows ? concern.number("leader_pid") : victim.pid; pid != 0)
    finding.id = kills::id_of(static_cast<uint64_t>(pid));
  if (follows) finding.size *= kills::kFollowerSize;
  finding.kind = FindingKind::oom_kill;
  finding.sentence = fmt::format("The OOM killer killed {} at {} {}, {}", victim.words(),
                                 format_value(Unit::bytes, concern.number("amount")), ago, limit);
  finding.victims = {victim};
  finding.confirm = kills::kConfirmation;
}

void tell_hang(const RecordedConcern& concern, const std::string& ago, Finding& finding) {
  const bool lockup = concern.text("event") == logged::kLockup;
  finding.kind = FindingKind::hung_task;
  finding.victims = {victim_in(concern)};
  finding.sentence = fmt::format(
      "{} had {} for over {} when the kernel reported it {}", finding.victims[0].words(),
      lockup ? "kept a CPU in the kernel" : "been blocked", format_age(concern.number("amount")), ago);
  finding.confirm = log_search(lockup ? "soft lockup" : "INFO: task " + concern.subject());
}

void tell_storage(const RecordedConcern& concern, const std::string& ago, Finding& finding) {
  const std::string& event = concern.text("event");
  const std::string& device = concern.text("alias").empty() ? concern.subject() : concern.text("alias");
  finding.kind = event == logged::kReadOnly ? FindingKind::read_only : FindingKind::io_error;
  finding.culprit = Party::of({Culprit::Kind::disk, device});
  finding.confirm = "dmesg -T | grep -F -- " + shell_word(concern.subject());
  if (event == logged::kIoError) {
    finding.sentence = fmt::format("Disk {} had an I/O error {} ({})", device, ago, concern.text("detail"));
    return;
  }
  // An error and the remount that it led to are one finding.
  finding.id = mix(hash_text(logged::kReadOnly), hash_text(device));
  finding.sentence = fmt::format("The file system on {} {} {}", device,
                                 event == logged::kReadOnly ? "went read-only" : "met an error", ago);
  if (!concern.text("detail").empty())
    finding.evidence.push_back("The kernel said: " + concern.text("detail"));
  if (event != logged::kReadOnly) return;
  // It stays so until somebody mends it, and matters more than the errors that led to it.
  finding.harm = Harm::past;
  finding.size += 1;
}

Finding undated_kills(const RecordedConcern& concern) {
  return {.id = concern.label->key,
          .kind = FindingKind::oom_kill,
          .harm = Harm::none,
          .sentence = fmt::format("The OOM killer has killed {} times since the machine started, besides "
                                  "those that the kernel's log shows",
                                  exact_words(concern.number("count"))),
          .certain = true,
          .confirm = "grep oom_kill /proc/vmstat"};
}

std::optional<Finding> past_trouble(const RecordedConcern& concern, int64_t now_ns) {
  const std::string& event = concern.text("event");
  if (event == logged::kUndatedKills) return undated_kills(concern);
  const int64_t age_ns = std::max<int64_t>(now_ns - concern.number("time_ns"), 0);
  const std::string ago = format_age(age_ns) + " ago";
  Finding finding{.id = concern.label->key,
                  .harm = age_ns < kPagesForNs ? Harm::past : Harm::none,
                  // The latest comes first.
                  .size = 1 / (1 + static_cast<double>(age_ns) / kPagesForNs),
                  .since_ns = concern.number("time_ns"),
                  .certain = true};
  if (event == logged::kOomKill) {
    tell_kill(concern, ago, finding);
  } else if (event == logged::kHungTask || event == logged::kLockup) {
    tell_hang(concern, ago, finding);
  } else if (event == logged::kIoError || event == logged::kFileSystemError || event == logged::kReadOnly) {
    tell_storage(concern, ago, finding);
  } else if (event == logged::kKernelCrash) {
    finding.kind = FindingKind::crash;
    finding.sentence = fmt::format("The kernel itself had a fault {} ({})", ago, concern.text("detail"));
    finding.confirm = log_search(concern.text("detail"));
  } else {
    return std::nullopt;
  }
  if (concern.number("count") > 1) {
    finding.sentence += fmt::format("; that makes {} times in {}", exact_words(concern.number("count")),
                                    format_age(std::max<int64_t>(now_ns - concern.number("first_ns"), 0)));
  }
  finding.evidence.push_back("The kernel logged it at " + format_utc(concern.number("time_ns"), 0));
  return finding;
}

}  // namespace

std::vector<Finding> rules::past_troubles(const Inquiry& inquiry) {
  std::vector<Finding> found;
  for (const RecordedConcern& concern : concerns_of(inquiry, concern_type::kLogged)) {
    if (std::optional<Finding> finding = past_trouble(concern, inquiry.frame.time_ns))
      found.push_back(std::move(*finding));
  }
  return found;
}

}  // namespace kerntop
