#include "collectors/userspace/helper/process_jobs.hpp"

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

ProcessJobs::ProcessJobs(Helpers& helpers, JobKind kind)
    : helpers_(helpers), kind_(kind), allowance_(10 * kSecond) {}

std::string ProcessJobs::obstacle(int32_t pid) const {
  const int64_t now = monotonic_ns();
  if (const auto known = accounts_.find(pid); known != accounts_.end()) {
    const Account& account = known->second;
    if (!account.trouble.empty() && (account.ticket || now < account.retry_ns)) return account.trouble;
    if (account.ticket) return "its memory and files have not been read yet";
    if (account.allowance.is_spent(now)) return "it costs too much to read in every frame";
  }
  return under_way_ >= kMostUnderWay || allowance_.is_spent(now) ? "there are too many processes to read"
                                                                 : "";
}

void ProcessJobs::send(const JobOrder& order, Done done) {
  Account& account =
      accounts_.try_emplace(order.targets.at(0).pid, Account{CpuAllowance(2 * kSecond)}).first->second;
  account.ticket = helpers_.submit(kind_, order);
  account.awaited = account.trouble.empty();
  account.done = std::move(done);
  ++under_way_;
}

void ProcessJobs::conclude(Account& account) {
  JobReply reply;
  const Done done = std::exchange(account.done, {});
  try {
    reply = decode_job_reply(std::exchange(account.records, {}));
    if (reply.trouble.empty() && !reply.answer.empty()) done(reply.answer);
  } catch (const Failure&) {
    reply.trouble = "its files are damaged";
  }
  // The job's last word is the time that it took.
  if (reply.cpu_ns == 0 && reply.trouble.empty()) {
    reply.trouble = helpers_.trouble();
    if (reply.trouble.empty()) reply.trouble = "its memory or its files could not be read in time";
  }
  const int64_t now = monotonic_ns();
  allowance_.spend(reply.cpu_ns, now);
  account.allowance.spend(reply.cpu_ns, now);
  account.trouble = reply.trouble;
  // Processes that hang for good must not keep all the places for jobs taken.
  account.retry_ns = now + (kRetryNs << std::min(account.failures, 5U));
  account.failures = reply.trouble.empty() ? 0 : account.failures + 1;
  account.ticket = nullptr;
  --under_way_;
}

void ProcessJobs::finish(int64_t deadline_ns) {
  for (auto& [pid, account] : accounts_) {
    int64_t until = std::exchange(account.awaited, false) ? deadline_ns : 0;
    if (account.ticket && account.trouble.empty()) until = helpers_.extend(until);
    while (account.ticket) {
      Helpers::Progress progress = helpers_.collect(account.ticket, until);
      std::ranges::move(progress.records, std::back_inserter(account.records));
      if (progress.ended) conclude(account);
      if (monotonic_ns() >= until) break;
    }
  }
  const int64_t now = monotonic_ns();
  std::erase_if(accounts_, [&](const auto& entry) {
    const Account& account = entry.second;
    return !account.ticket && account.allowance.is_whole(now) &&
           (account.trouble.empty() || now > account.retry_ns + 60 * kRetryNs);
  });
}

}  // namespace kerntop
