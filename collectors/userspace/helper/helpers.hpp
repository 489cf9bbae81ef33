#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "collectors/userspace/helper/channel.hpp"
#include "collectors/userspace/helper/job_kinds.hpp"
#include "collectors/userspace/helper/job_messages.hpp"

namespace kerntop {

class Kernel;

// Runs jobs in other processes, so that nothing that they wait for can hold kerntop up. The helper and the
// thread that talks to it start with the first job. Safe to use from any thread.
class Helpers {
 public:
  // Of each kind of job: how many may be alive, hung ones included, and how many of them newly begun.
  static constexpr size_t kMostAlive = 16;
  static constexpr size_t kMostBusy = 4;

  struct Submission;
  // A job that has not begun is dropped with its last ticket.
  using Ticket = std::shared_ptr<Submission>;

  struct Progress {
    std::vector<std::string> records;
    bool ended = false;  // its processes are gone, or never came to be
  };

  explicit Helpers(Kernel& /*kernel*/) {}
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;
  ~Helpers();

  // Never waits, and never throws Failure: a job that cannot be run ends without a record.
  Ticket submit(JobKind kind, const JobOrder& order);
  // The records that are new. Waits until there is one, the job ends, or monotonic_ns() is `deadline_ns`.
  Progress collect(const Ticket& ticket, int64_t deadline_ns);
  // The next frame is the run's last, so an answer that comes too late for it is lost.
  void expect_end() { ending_ = true; }
  [[nodiscard]] bool is_ending() const { return ending_; }
  // The deadline itself, or for the last frame a later one, which all its questions share.
  int64_t extend(int64_t deadline_ns);
  // Why jobs cannot be run at present, or empty.
  std::string trouble();
  // The CPU time of the helper and its finished jobs, in steps of a clock tick. It is 0 while there is no
  // helper, and starts again with a new one.
  [[nodiscard]] int64_t cpu_ns() const;

 private:
  struct Running {
    Ticket job;
    Fd socket;
    int64_t began_ns = 0;
    size_t sent = 0;
    size_t received = 0;
    std::string partial;
  };

  void serve();
  // Returns false when it is time to stop.
  bool serve_once();
  void begin_jobs();
  Ticket next_to_begin();
  void begin(const Ticket& job);
  void start_helper();
  void stop_helper();
  // Returns false once the job has ended.
  bool exchange(Running& running);
  void end(Submission& job, std::string trouble);

  std::mutex mutex_;  // for the jobs, and the members down to the thread
  std::condition_variable progressed_;
  std::list<std::weak_ptr<Submission>> queue_;
  std::string trouble_;
  bool stopping_ = false;
  std::optional<Wakeup> wakeup_;
  std::thread thread_;

  std::atomic<pid_t> helper_pid_{0};
  std::atomic<bool> ending_{false};
  std::atomic<int64_t> last_deadline_ns_{0};

  // Only the thread uses these.
  std::list<Running> running_;
  Fd helper_;
  int64_t next_start_ns_ = 0;
};

}  // namespace kerntop
