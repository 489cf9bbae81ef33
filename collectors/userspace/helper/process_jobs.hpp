#pragma once

#include <functional>
#include <map>

#include "collectors/userspace/helper/helpers.hpp"

namespace kerntop {

// Lets CPU time be spent at a twentieth of the time that passes, after a first burst.
class CpuAllowance {
 public:
  explicit CpuAllowance(int64_t burst_ns) : burst_ns_(burst_ns) {}

  void spend(int64_t cpu_ns, int64_t now_ns) { paid_ns_ = std::max(paid_ns_, now_ns) + cpu_ns * kRatio; }
  [[nodiscard]] bool is_spent(int64_t now_ns) const { return paid_ns_ - now_ns > burst_ns_ * kRatio; }
  [[nodiscard]] bool is_whole(int64_t now_ns) const { return paid_ns_ <= now_ns; }

 private:
  static constexpr int64_t kRatio = 20;

  int64_t burst_ns_;
  int64_t paid_ns_ = 0;  // when all that has been spent will have been earned
};

// Sends jobs of one kind that parse: at most one at a time for each process, none for a while after one has
// failed, and no more than their share of CPU time allows. For one thread at a time.
class ProcessJobs {
 public:
  // Gets the parser's answer, which may be anything: it throws Failure if that makes no sense.
  using Done = std::function<void(std::string_view answer)>;

  ProcessJobs(Helpers& helpers, JobKind kind);

  // Why a request about that process would not be sent now, or empty.
  [[nodiscard]] std::string obstacle(int32_t pid) const;
  // Only if there is no obstacle for its first target, which it is booked to. finish() calls `done` if an
  // answer comes that is not empty.
  void send(const JobOrder& order, Done done);
  // Hands over the answers that have come. Until the run ends, it waits only for those that were sent since
  // the last call. It never waits for a process that failed the last time.
  void finish(int64_t deadline_ns);

 private:
  struct Account {
    CpuAllowance allowance;
    std::string trouble;    // of its latest job
    unsigned failures = 0;  // in a row
    int64_t retry_ns = 0;

    // Of the job that is under way.
    Helpers::Ticket ticket;
    bool awaited = false;
    Done done;
    std::vector<std::string> records;
  };

  void conclude(Account& account);

  Helpers& helpers_;
  JobKind kind_;
  CpuAllowance allowance_;
  std::map<int32_t, Account> accounts_;
  size_t under_way_ = 0;
};

// For a tab's note.
std::string missing_names_text(const char* what, int32_t pid, const std::string& why);

}  // namespace kerntop
