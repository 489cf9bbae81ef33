// Who takes the memory: steady growth towards a limit, and memory that is short already.
#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/concerns.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

struct FormWords {
  std::string_view id;
  const char* words;       // follows "holds 704M"
  const char* of_process;  // a command that shows it, given the pid
  const char* of_machine;
};

constexpr const char* kMeminfo = "cat /proc/meminfo";
constexpr std::array kFormWords{
    FormWords{held_as::kHeap, "of heap", "grep -e RssAnon -e VmSwap /proc/{}/status",
              "ps -eo pid,rss,comm --sort=-rss | head"},
    FormWords{held_as::kPipes, "in pipes", "ls -l /proc/{}/fd | grep -c pipe:", kMeminfo},
    FormWords{held_as::kSockets, "in sockets", "ss -tuxmp | grep -A1 pid={},", "cat /proc/net/sockstat"},
    FormWords{held_as::kShared, "in tmpfs and shared memory",
              "grep RssShmem /proc/{0}/status; ls -lLs /proc/{0}/fd", "df -h -t tmpfs; ipcs -m"},
    FormWords{held_as::kSlab, "in the kernel's slab", "", "slabtop -o -s c | head -20"},
    FormWords{held_as::kPageTables, "in page tables", "grep VmPTE /proc/{}/status", kMeminfo},
    FormWords{held_as::kHugePages, "in huge pages", "", "grep Huge /proc/meminfo"},
    FormWords{held_as::kKernel, "of kernel memory", "",
              "cat /proc/meminfo; sort -k2 -n -r /proc/vmallocinfo | head"}};

const FormWords& form_words(std::string_view id) {
  const auto* found = std::ranges::find(kFormWords, id, &FormWords::id);
  return found != kFormWords.end() ? *found : kFormWords.back();
}

// Who holds the memory of a concern: a process, a place, or else only the cgroup or the machine.
struct MemoryHolder {
  Party party;
  std::string words;  // such as "hog 12 holds 704M in pipes"
  std::string confirm;
};

MemoryHolder process_holder(const RecordedConcern::Part& part, const FormWords& form) {
  return {
      part.party,
      fmt::format("{} holds {} {}", part.party.words(), format_value(Unit::bytes, part.amount), form.words),
      fmt::format(fmt::runtime(form.of_process), part.party.pid)};
}

MemoryHolder other_holder(const RecordedConcern& concern) {
  const FormWords& form = form_words(concern.text("form"));
  const std::string& place = concern.text("place");
  const std::string& cgroup = concern.subject();
  const std::string bytes = format_value(Unit::bytes, concern.number("bytes"));
  const std::string confirm =
      cgroup.empty() ? form.of_machine : "cat " + shell_word("/sys/fs/cgroup" + cgroup + "/memory.stat");
  if (form.id == held_as::kShared && !place.empty())
    return {Party::thing(CulpritType::device, place), fmt::format("the tmpfs at {} holds {}", place, bytes),
            confirm};
  const std::string owner = cgroup.empty() ? "the machine" : "cgroup " + cgroup;
  if (place.empty())
    return {{.cgroup = cgroup}, fmt::format("{} holds {} {}", owner, bytes, form.words), confirm};
  return {Party::thing(CulpritType::device, place, cgroup),
          fmt::format("{} holds {} {}, above all for {}", owner, bytes, form.words, place), confirm};
}

// Growth is believed to go on for about as long as it has gone on.
bool will_run_out(const RecordedConcern& leak) {
  constexpr int64_t kLeastEvidenceNs = 3 * kSecond;
  constexpr int64_t kImminentNs = 120 * kSecond;
  constexpr int64_t kWarnedNs = 3600 * kSecond;
  const auto number = [&](const char* field) { return static_cast<double>(leak.number(field)); };
  const int64_t left_ns = leak.number("left_ns");
  const int64_t span_ns = leak.number("span_ns");
  if (left_ns > kWarnedNs) return false;
  // If it has grown at about this rate all its life, all that it holds is evidence.
  const double lifelong = number("gained") * number("age_ns") / std::max(number("span_ns"), 1.0);
  const bool always = lifelong > number("bytes") / 3 && lifelong < number("bytes") * 3;
  const double taken = always ? number("bytes") : number("gained");
  if ((always ? leak.number("age_ns") : span_ns) >= kLeastEvidenceNs && taken * 1.5 >= number("room"))
    return true;
  const bool fills_it = number("room") <= number("limit") / 4 && number("bytes") >= number("room");
  return span_ns >= kWarnedNs / 6 || (left_ns <= kImminentNs && (fills_it || span_ns >= kImminentNs / 4));
}

Finding tell_leak(const RecordedConcern& leak) {
  constexpr int64_t kCertainNs = 10 * kSecond;
  const auto* user = leak.first(role::kUser);
  const MemoryHolder holder =
      user != nullptr ? process_holder(*user, form_words(leak.text("form"))) : other_holder(leak);
  const std::string limit =
      leak.subject().empty() ? "the machine runs out of memory"
                             : fmt::format("memory.max of {} in cgroup {} is reached",
                                           format_value(Unit::bytes, leak.number("limit")), leak.subject());
  Finding finding{.id = leak.label->key,
                  .kind = FindingKind::leak,
                  .harm = will_run_out(leak) ? Harm::threatens : Harm::none,
                  // The sooner, the larger.
                  .size = 60.0 * kSecond / static_cast<double>(leak.number("left_ns") + kSecond),
                  .sentence = fmt::format("{} and grows by {}; at that rate, {} in {}",
                                          user != nullptr ? holder.words : capitalized(holder.words),
                                          rate_words(leak.number("per_hour"), Unit::bytes), limit,
                                          format_age(leak.number("left_ns"))),
                  .certain = leak.number("span_ns") >= kCertainNs,
                  .culprit = holder.party,
                  .confirm = holder.confirm,
                  .evidence = {fmt::format(
                      "It gained {} in {}, and {} is left", format_value(Unit::bytes, leak.number("gained")),
                      format_age(leak.number("span_ns")), format_value(Unit::bytes, leak.number("room")))}};
  for (const RecordedConcern::Part& part : leak.parts) finding.add_victim(part.party);
  if (const std::string function = function_words(leak); !function.empty())
    finding.evidence.push_back("The new memory is first touched by " + function);
  return finding;
}

// The stall that this shortage explains, or null.
const Finding* stall_behind(const Inquiry& inquiry, const RecordedConcern& shortage, const Party& holder) {
  const auto found = std::ranges::find_if(inquiry.found, [&](const Finding& each) {
    const bool at_limit = each.culprit.type == CulpritType::limit && !shortage.subject().empty() &&
                          each.culprit.cgroup == shortage.subject();
    return each.kind == FindingKind::stall &&
           (at_limit || (holder.pid != 0 && each.culprit.pid == holder.pid));
  });
  return found != inquiry.found.end() ? &*found : nullptr;
}

std::optional<Finding> tell_shortage(const Inquiry& inquiry, const RecordedConcern& shortage) {
  constexpr Value kLeastStalledPercent = 10;
  // Without a stall it is a note, from this part of the limit on.
  constexpr double kNotedPart = 0.95;
  const Value stalled = shortage.number("stalled_percent");
  const bool stalls = stalled >= kLeastStalledPercent;
  if (!stalls && static_cast<double>(shortage.number("held")) <
                     static_cast<double>(shortage.number("limit")) * kNotedPart)
    return std::nullopt;
  const auto* user = shortage.first(role::kUser);
  const bool by_process = user != nullptr && user->amount >= shortage.number("bytes") / 3;
  const MemoryHolder holder =
      by_process ? process_holder(*user, form_words(user->detail)) : other_holder(shortage);
  const std::string limit = format_value(Unit::bytes, shortage.number("limit"));
  Finding finding{.id = shortage.label->key,
                  .kind = FindingKind::exhausted,
                  .harm = stalls ? Harm::slows : Harm::none,
                  // It outranks the stalls that it causes.
                  .size = 1 + static_cast<double>(stalled) / 50,
                  .certain = true,
                  .culprit = holder.party,
                  .confirm = holder.confirm};
  finding.sentence = fmt::format(
      "{} is short of memory{}: {}",
      shortage.subject().empty()
          ? "The machine"
          : fmt::format("Cgroup {}, with memory.max of {},", shortage.subject(), limit),
      stalls ? fmt::format(", and tasks wait for it {}% of the time", stalled) : "", holder.words);
  finding.evidence.push_back(
      fmt::format("{} of {} cannot be dropped", format_value(Unit::bytes, shortage.number("held")), limit));
  for (const auto* each : shortage.in_role(role::kUser))
    finding.evidence.push_back(process_holder(*each, form_words(each->detail)).words);
  const Finding* stall = stall_behind(inquiry, shortage, holder.party);
  if (stall == nullptr) return finding;
  // One cause makes one finding. The stall is told, with the holder if that adds anything.
  Finding told = *stall;
  told.lost_ns = 0;
  told.size *= 1.01;
  told.evidence.insert(told.evidence.end(), finding.evidence.begin(), finding.evidence.end());
  const bool known = holder.party == stall->culprit ||
                     std::ranges::find(stall->victims, holder.party) != stall->victims.end();
  if (by_process && known && user->detail == held_as::kHeap) return std::nullopt;
  told.sentence += "; " + holder.words;
  return told;
}

}  // namespace

std::vector<Finding> rules::memory_takers(const Inquiry& inquiry) {
  std::vector<Finding> found;
  for (const RecordedConcern& leak : concerns_of(inquiry, concern_type::kLeak))
    found.push_back(tell_leak(leak));
  for (const RecordedConcern& shortage : concerns_of(inquiry, concern_type::kShortage)) {
    if (std::optional<Finding> finding = tell_shortage(inquiry, shortage))
      found.push_back(std::move(*finding));
  }
  return found;
}

}  // namespace kerntop
