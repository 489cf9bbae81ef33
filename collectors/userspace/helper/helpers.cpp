#include "collectors/userspace/helper/helpers.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/failure.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "collectors/userspace/helper/helper_main.hpp"
#include "collectors/userspace/process/proc_files.hpp"

namespace kerntop {
namespace {

// A job that takes longer is probably waiting, and others may begin beside it.
constexpr int64_t kBusyNs = 100 * kMillisecond;
constexpr size_t kLongestAnswer = size_t{32} << 20U;

// Returns 0 or the errno.
int spawn_helper(int socket, pid_t& pid) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const std::array<char*, 2> arguments{const_cast<char*>(kHelperName), nullptr};
  const int error = posix_spawn(&pid, "/proc/self/exe", &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

struct Helpers::Submission {
  JobKind kind;
  std::string request;
  Progress progress;
};

Helpers::~Helpers() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wakeup_->signal();
  thread_.join();
}

Helpers::Ticket Helpers::submit(JobKind kind, const JobOrder& order) {
  auto job = std::make_shared<Submission>(Submission{kind, encode_job_order(order), {}});
  const std::lock_guard lock(mutex_);
  try {
    if (!wakeup_) wakeup_.emplace();
    if (!thread_.joinable()) thread_ = start_thread("helpers", [this] { serve(); });
    queue_.push_back(job);
    wakeup_->signal();
  } catch (const Failure& error) {
    trouble_ = fmt::format("cannot start a helper: {}", error.what());
    job->progress.ended = true;
  }
  return job;
}

Helpers::Progress Helpers::collect(const Ticket& ticket, int64_t deadline_ns) {
  std::unique_lock lock(mutex_);
  Progress& progress = ticket->progress;
  if (const int64_t left = deadline_ns - monotonic_ns(); left > 0) {
    progressed_.wait_for(lock, std::chrono::nanoseconds(left),
                         [&] { return progress.ended || !progress.records.empty(); });
  }
  return {std::exchange(progress.records, {}), progress.ended};
}

int64_t Helpers::extend(int64_t deadline_ns) {
  // Half of the time that the last frame waits for its collectors.
  constexpr int64_t kLastWaitNs = 3 * kSecond;
  int64_t unset = 0;
  if (ending_) last_deadline_ns_.compare_exchange_strong(unset, monotonic_ns() + kLastWaitNs);
  return std::max<int64_t>(deadline_ns, last_deadline_ns_);
}

std::string Helpers::trouble() {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

int64_t Helpers::cpu_ns() const {
  constexpr size_t kUserTime = 11;
  const std::vector<std::string> fields = stat_fields(helper_pid_);
  int64_t ticks = 0;
  // User and system time, its own and then its children's.
  for (size_t index = kUserTime; index < std::min(kUserTime + 4, fields.size()); ++index)
    ticks += std::stoll(fields[index]);
  return ticks * (kSecond / sysconf(_SC_CLK_TCK));
}

void Helpers::end(Submission& job, std::string trouble) {
  const std::lock_guard lock(mutex_);
  job.progress.ended = true;
  trouble_ = std::move(trouble);
  progressed_.notify_all();
}

void Helpers::start_helper() {
  if (!can_be_helper()) fail("this program has no helper");
  if (monotonic_ns() < next_start_ns_) fail("the helper process could not be kept running");
  auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  pid_t pid = 0;
  if (const int error = spawn_helper(theirs.get(), pid))
    fail("cannot start a helper process: {}", task_error_text(error));
  helper_ = std::move(ours);
  helper_pid_ = pid;
  // It is the first that the OOM killer takes, and must not come back at once to feed it.
  next_start_ns_ = monotonic_ns() + 5 * kSecond;
}

// The helper exits when its socket closes, or else with the thread that started it.
void Helpers::stop_helper() {
  if (!helper_) return;
  helper_ = Fd();
  const pid_t pid = helper_pid_.exchange(0);
  for (int tries = 0; tries < 100 && waitpid(pid, nullptr, WNOHANG) == 0; ++tries)
    wait_readable({}, kMillisecond);
}

Helpers::Ticket Helpers::next_to_begin() {
  const int64_t now = monotonic_ns();
  const auto has_room = [&](JobKind kind) {
    size_t alive = 0;
    size_t busy = 0;
    for (const Running& each : running_) {
      alive += each.job->kind == kind ? 1 : 0;
      busy += each.job->kind == kind && now - each.began_ns < kBusyNs ? 1 : 0;
    }
    return alive < kMostAlive && busy < kMostBusy;
  };
  const std::lock_guard lock(mutex_);
  queue_.remove_if([](const std::weak_ptr<Submission>& job) { return job.expired(); });
  for (auto waiting = queue_.begin(); waiting != queue_.end(); ++waiting) {
    if (Ticket job = waiting->lock(); job && has_room(job->kind)) {
      queue_.erase(waiting);
      return job;
    }
  }
  return nullptr;
}

void Helpers::begin(const Ticket& job) {
  if (!helper_) start_helper();
  auto [ours, theirs] = make_socket_pair(SOCK_STREAM);
  if (!send_message(helper_.get(), std::string(1, static_cast<char>(job->kind)), theirs.get()))
    fail("the helper process does not answer: {}", error_text(errno));
  running_.push_back({job, std::move(ours), monotonic_ns()});
}

void Helpers::begin_jobs() {
  while (const Ticket job = next_to_begin()) {
    try {
      begin(job);
    } catch (const Failure& failure) {
      end(*job, failure.what());
    }
  }
}

bool Helpers::exchange(Running& running) {
  const int socket = running.socket.get();
  if (std::string& request = running.job->request; !request.empty()) {
    const ssize_t count = send(socket, request.data() + running.sent, request.size() - running.sent,
                               MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) running.sent += static_cast<size_t>(count);
    if (running.sent == request.size()) {
      std::string().swap(request);
      shutdown(socket, SHUT_WR);
    }
  }
  std::array<char, 16384> block{};
  const ssize_t count = recv(socket, block.data(), block.size(), MSG_DONTWAIT);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return true;
  if (count <= 0 || running.received > kLongestAnswer) {
    // A request that was never read resets the connection.
    end(*running.job, count < 0 ? "the helper process has ended, or cannot fork" : "");
    return false;
  }
  running.received += static_cast<size_t>(count);
  std::vector<std::string> records =
      take_records(running.partial.append(block.data(), static_cast<size_t>(count)));
  const std::lock_guard lock(mutex_);
  std::ranges::move(records, std::back_inserter(running.job->progress.records));
  progressed_.notify_all();
  return true;
}

bool Helpers::serve_once() {
  wakeup_->clear();
  begin_jobs();
  std::unique_lock lock(mutex_);
  if (stopping_) return false;
  const int timeout_ms = queue_.empty() ? -1 : static_cast<int>(kBusyNs / kMillisecond);
  lock.unlock();

  std::vector<pollfd> polled{{wakeup_->fd(), POLLIN, 0}, {helper_.get(), POLLIN, 0}};
  for (const Running& each : running_) {
    const int events = each.job->request.empty() ? POLLIN : POLLIN | POLLOUT;
    polled.push_back({each.socket.get(), static_cast<int16_t>(events), 0});
  }
  if (poll(polled.data(), polled.size(), timeout_ms) < 0) wait_readable({}, kBusyNs);
  if (polled[1].revents != 0) stop_helper();
  size_t index = 2;
  for (auto each = running_.begin(); each != running_.end(); ++index)
    each = polled[index].revents == 0 || exchange(*each) ? std::next(each) : running_.erase(each);
  return true;
}

void Helpers::serve() {
  for (bool going = true; going;) {
    try {
      going = serve_once();
    } catch (const std::bad_alloc&) {
      // Part of an answer may be lost, and the rest would then make no sense.
      for (const Running& each : running_) end(*each.job, "out of memory");
      running_.clear();
      std::this_thread::sleep_for(std::chrono::nanoseconds(kBusyNs));
    }
  }
  stop_helper();
}

}  // namespace kerntop
