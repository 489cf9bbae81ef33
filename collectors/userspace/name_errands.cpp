#include "collectors/userspace/name_errands.hpp"

#include "base/failure.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

constexpr size_t kMostUnderWay = 128;
constexpr int64_t kRetryNs = 10 * kSecond;

}  // namespace

std::string missing_names_text(const char* what, int32_t pid, const std::string& why) {
  return fmt::format("no {} for process {}: {}", what, pid, why);
}

NameErrands::NameErrands(Helpers& helpers) : helpers_(helpers), allowance_(10 * kSecond) {}

std::string NameErrands::obstacle(int32_t pid) const {
  const int64_t now = monotonic_ns();
  if (const auto known = processes_.find(pid); known != processes_.end()) {
    const Process& process = known->second;
    if (!process.trouble.empty() && (process.ticket || now < process.retry_ns)) return process.trouble;
    if (process.ticket) return "its memory and files have not been read yet";
    if (process.allowance.is_spent(now)) return "it costs too much to read in every frame";
  }
  return under_way_ >= kMostUnderWay || allowance_.is_spent(now) ? "there are too many processes to read"
                                                                 : "";
}

void NameErrands::send(const NameRequest& request, Done done) {
  Process& process = processes_.try_emplace(request.pid, Process{CpuAllowance(2 * kSecond)}).first->second;
  process.ticket = helpers_.submit(ErrandKind::name_code, encode_name_request(request));
  process.awaited = process.trouble.empty();
  process.stacks = request.stacks.size();
  process.variables = request.variables.size();
  process.done = std::move(done);
  ++under_way_;
}

void NameErrands::conclude(Process& process) {
  NameAnswer answer;
  try {
    for (const std::string& record : std::exchange(process.records, {})) decode_name_answer(record, answer);
  } catch (const Failure&) {
    answer = {.trouble = "its files are damaged"};
  }
  // The errand's last word is the time that it took.
  if (answer.cpu_ns == 0 && answer.trouble.empty()) {
    answer.trouble = helpers_.trouble();
    if (answer.trouble.empty()) answer.trouble = "its memory or its files could not be read in time";
  }
  const int64_t now = monotonic_ns();
  allowance_.spend(answer.cpu_ns, now);
  process.allowance.spend(answer.cpu_ns, now);
  process.trouble = answer.trouble;
  // Processes that hang for good must not keep all the places for errands taken.
  process.retry_ns = now + (kRetryNs << std::min(process.failures, 5U));
  process.failures = answer.trouble.empty() ? 0 : process.failures + 1;
  process.ticket = nullptr;
  --under_way_;
  const Done done = std::exchange(process.done, {});
  if (answer.trouble.empty() && answer.stacks.size() == process.stacks &&
      answer.variables.size() == process.variables)
    done(answer);
}

void NameErrands::finish(int64_t deadline_ns) {
  for (auto& [pid, process] : processes_) {
    const int64_t until = std::exchange(process.awaited, false) ? deadline_ns : 0;
    while (process.ticket) {
      Helpers::Progress progress = helpers_.collect(process.ticket, until);
      std::ranges::move(progress.records, std::back_inserter(process.records));
      if (progress.ended) conclude(process);
      if (monotonic_ns() >= until) break;
    }
  }
  const int64_t now = monotonic_ns();
  std::erase_if(processes_, [&](const auto& entry) {
    const Process& process = entry.second;
    return !process.ticket && process.allowance.is_whole(now) &&
           (process.trouble.empty() || now > process.retry_ns + 60 * kRetryNs);
  });
}

}  // namespace kerntop
