#include "cli/process.hpp"

#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/destination.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

[[noreturn]] void run_when_released(const Fd& gate, const std::vector<std::string>& arguments) {
  char byte = 0;
  if (read(gate.get(), &byte, 1) != 1) _exit(1);
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  const int error = errno;
  complain(fmt::format("cannot run {}: {}", arguments[0], error_text(error)));
  _exit(error == ENOENT ? 127 : 126);
}

}  // namespace

void complain(const std::string& message) {
  write_all(STDERR_FILENO, "kerntop: " + printable(message) + "\n");
}

Outcome outcome_of(const std::function<int()>& part) {
  try {
    return {part()};
  } catch (const OutputClosed&) {
    return {0};
  } catch (const UsageError& error) {
    return {2, std::string(error.what()) + " (see kerntop --help)"};
  } catch (const std::exception& error) {
    return {1, error_text(error)};
  }
}

int report(const Outcome& outcome) {
  if (!outcome.complaint.empty()) complain(outcome.complaint);
  return outcome.status;
}

StopSignals& StopSignals::watch() {
  // Never destroyed, since its thread runs until the process ends.
  static auto* const instance = new StopSignals();
  return *instance;
}

StopSignals::StopSignals() {
  // A closed pipe and a file size limit show as errors from write().
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  sigaddset(&set, SIGTERM);
  struct sigaction hangup {};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&set, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);

  signals_ = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) fail("cannot watch for signals: {}", error_text(errno));
  start_thread("signals", [this] { run(); }).detach();
}

void StopSignals::run() {
  int64_t exit_at_ns = INT64_MAX;
  const auto exit_within = [&](int64_t seconds) {
    exit_at_ns = std::min(exit_at_ns, monotonic_ns() + seconds * kSecond);
  };
  for (int count = 0; monotonic_ns() < exit_at_ns;) {
    wait_readable({signals_.get(), exiting_.fd()},
                  exit_at_ns == INT64_MAX ? -1 : std::max<int64_t>(exit_at_ns - monotonic_ns(), 0));
    if (wait_readable({exiting_.fd()}, 0)) {
      exiting_.clear();
      exit_within(10);
    }
    signalfd_siginfo info{};
    if (read(signals_.get(), &info, sizeof info) != sizeof info) continue;
    stop_.signal();
    if (++count == 1 && info.ssi_signo == SIGINT) continue;
    hurry_.signal();
    exit_within(count > 2 ? 1 : 15);
  }
  _exit(status_);
}

void StopSignals::limit_exit_time(int status) {
  status_ = status;
  exiting_.signal();
}

Command::Command(const std::vector<std::string>& arguments, bool stdout_to_stderr) {
  // Were it ignored, the command's status would be thrown away.
  signal(SIGCHLD, SIG_DFL);
  auto [reading, writing] = make_pipe();
  pid_ = fork();
  if (pid_ < 0) fail("cannot start {}: {}", arguments[0], task_error_text(errno));
  if (pid_ == 0) {
    writing = Fd();
    if (stdout_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
    run_when_released(reading, arguments);
  }
  gate_ = std::move(writing);
  pidfd_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  if (!pidfd_) fail("cannot watch {}: {}", arguments[0], error_text(errno));
}

void Command::release() { write_all(std::exchange(gate_, Fd()).get(), "!"); }

std::optional<int> Command::status() const {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace kerntop
