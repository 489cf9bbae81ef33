// Crashes, crash loops and fork storms. The hooks know who started a process, and the log what happened
// before.
#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/concerns.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

// After this long, a single crash is only a note.
constexpr int64_t kCrashPagesForNs = 300 * kSecond;
constexpr double kLoopSize = 2;

// As wait(2) gives it. The numbers are those of x86 and arm64.
std::string ending_words(Value status) {
  constexpr std::array kSignals{"",        "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL",  "SIGTRAP",
                                "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL", "SIGUSR1", "SIGSEGV"};
  constexpr size_t kBadCall = 31;
  const auto signal = static_cast<size_t>(status % 128);
  if (signal == 0) return fmt::format("exit status {}", status / 256 % 256);
  return signal < kSignals.size() ? kSignals.at(signal)
         : signal == kBadCall     ? "SIGSYS"
                                  : fmt::format("signal {}", signal);
}

// What these start again is a service, whereas a script may be waiting for something.
bool is_supervisor(const Party& starter) {
  constexpr std::array<std::string_view, 9> kSupervisors{"systemd",      "supervisord",     "runsv",
                                                         "s6-supervise", "supervise",       "containerd-shim",
                                                         "conmon",       "supervise-daemo", "monit"};
  return starter.pid == 1 || std::ranges::find(kSupervisors, starter.name) != kSupervisors.end();
}

// The log's last three crashes came at a pace, and the next is not overdue.
bool logged_loop(const RecordedConcern& crash, int64_t now_ns) {
  constexpr int64_t kLeastLateNs = 15 * kSecond;
  constexpr int64_t kLongestPauseNs = 360 * kSecond;
  const int64_t pause_ns = (crash.number("time_ns") - crash.number("third_last_ns")) / 2;
  return crash.has("third_last_ns") && pause_ns < kLongestPauseNs &&
         now_ns - crash.number("time_ns") < std::max(kLeastLateNs, 2 * pause_ns);
}

// Either source may be missing.
Finding tell_failures(const RecordedConcern* hooked, const RecordedConcern* in_log,
                      const RecordedConcern& either, int64_t now_ns) {
  const auto* victim = either.first(role::kVictim);
  const auto* starter = either.first(role::kStarter);
  const Party party = victim != nullptr ? victim->party : Party{CulpritType::process, either.subject()};
  const bool crashed = hooked == nullptr || hooked->label->flag("crashed");
  const bool loops = (hooked != nullptr && hooked->label->flag("loops")) ||
                     (in_log != nullptr && logged_loop(*in_log, now_ns));
  const RecordedConcern& longer =
      in_log != nullptr && in_log->number("count") > either.number("count") ? *in_log : either;
  const std::string how = hooked != nullptr ? ending_words(hooked->number("status")) : either.text("detail");
  const int64_t age_ns = std::max<int64_t>(now_ns - either.number("time_ns"), 0);
  const std::string times =
      fmt::format("{} times in {}", exact_words(longer.number("count")),
                  format_age(std::max<int64_t>(now_ns - longer.number("first_ns"), kSecond)));
  Finding finding{
      .id = crashed ? mix(hash_text(logged::kCrash), hash_text(either.subject())) : either.label->key,
      .kind = loops ? FindingKind::crash_loop : FindingKind::crash,
      .since_ns = loops ? longer.number("first_ns") : either.number("time_ns"),
      .certain = crashed,
      .victims = {party},
      .culprit = party};
  if (loops) {
    finding.harm =
        crashed || (starter != nullptr && is_supervisor(starter->party)) ? Harm::stops : Harm::threatens;
    finding.size = kLoopSize;
    finding.sentence = fmt::format("{}{} is in a crash loop{}: it has ended with {} {}", party.name,
                                   party.container.empty() ? "" : " (" + party.container + ")",
                                   starter != nullptr ? " under " + starter->party.words() : "", how, times);
  } else {
    finding.harm = age_ns < kCrashPagesForNs ? Harm::past : Harm::none;
    finding.size = 1 / (2 + static_cast<double>(age_ns) / kCrashPagesForNs);
    finding.sentence = fmt::format("{} crashed {} ago with {}{}{}", party.words(), format_age(age_ns), how,
                                   starter != nullptr ? ", under " + starter->party.words() : "",
                                   longer.number("count") > 1 ? "; that makes " + times : "");
  }
  if (hooked != nullptr)
    finding.evidence.push_back(fmt::format("The latest was pid {}, and lived {}", party.pid,
                                           format_age(hooked->number("lived_ns"))));
  if (in_log != nullptr) {
    finding.evidence.push_back(fmt::format("The kernel logged {} at {}", in_log->text("detail"),
                                           format_utc(in_log->number("time_ns"), 0)));
    finding.confirm = "dmesg -T | grep -F -- " + shell_word(either.subject() + "[");
  } else if (party.container.ends_with(".service")) {
    finding.confirm = "systemctl status -- " + shell_word(party.container);
  } else if (loops && starter != nullptr && starter->party.pid != 0) {
    finding.confirm = fmt::format("for i in 1 2 3 4 5; do ps -o pid,etime,comm --ppid {}; sleep 1; done",
                                  starter->party.pid);
  } else {
    finding.confirm = "coredumpctl list -- " + shell_word(either.subject());
  }
  return finding;
}

Finding tell_storm(const RecordedConcern& storm) {
  // No build or script comes near these.
  constexpr Value kHarmfulRate = 2000;
  constexpr Value kHarmfulCrowd = 500;
  const auto* starter = storm.first(role::kStarter);
  const Value rate = storm.number("per_second");
  const bool piles_up = storm.number("alive") >= kHarmfulCrowd &&
                        storm.number("alive") - storm.number("alive_before") >= rate / 2;
  const Party culprit = starter != nullptr ? starter->party : Party();
  return {.id = storm.label->key,
          .kind = FindingKind::fork_storm,
          .harm = piles_up || rate >= kHarmfulRate ? Harm::threatens : Harm::none,
          .size = kLoopSize,
          .sentence = fmt::format(
              "{} starts {} processes named {} a second{}",
              starter != nullptr ? culprit.words() : "Something", exact_words(rate), storm.subject(),
              piles_up ? ", and " + exact_words(storm.number("alive")) + " have piled up" : ""),
          .certain = true,
          .culprit = culprit,
          .confirm = "grep processes /proc/stat; sleep 1; grep processes /proc/stat",
          .evidence = {fmt::format("{} of that name exist now", exact_words(storm.number("alive")))}};
}

}  // namespace

std::vector<Finding> rules::crashes(const Inquiry& inquiry) {
  const int64_t now_ns = inquiry.frame.time_ns;
  std::vector<RecordedConcern> in_log = concerns_of(inquiry, concern_type::kLogged);
  std::erase_if(in_log, [](const RecordedConcern& each) { return each.text("event") != logged::kCrash; });
  std::vector<Finding> found;
  std::vector<const RecordedConcern*> told;
  for (const RecordedConcern& hooked : concerns_of(inquiry, concern_type::kFailures)) {
    // The log names the thread, which may have a name of its own.
    const auto same = std::ranges::find_if(in_log, [&](const RecordedConcern& each) {
      const auto* victim = each.first(role::kVictim);
      return hooked.label->flag("crashed") &&
             (victim != nullptr ? victim->party.name : each.subject()) == hooked.subject();
    });
    if (same != in_log.end()) told.push_back(&*same);
    found.push_back(tell_failures(&hooked, same != in_log.end() ? &*same : nullptr, hooked, now_ns));
  }
  for (const RecordedConcern& crash : in_log) {
    if (std::ranges::find(told, &crash) == told.end())
      found.push_back(tell_failures(nullptr, &crash, crash, now_ns));
  }
  for (const RecordedConcern& storm : concerns_of(inquiry, concern_type::kForks))
    found.push_back(tell_storm(storm));
  return found;
}

}  // namespace kerntop
