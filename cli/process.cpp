#include "cli/process.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

void exit_after(std::chrono::seconds delay, int status) {
  std::thread([=] {
    std::this_thread::sleep_for(delay);
    _exit(status);
  }).detach();
}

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

int watch_stop_signals() {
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

  auto stop = std::make_shared<Wakeup>();
  std::thread([set, stop] {
    for (int count = 1, number = 0; sigwait(&set, &number) == 0; ++count) {
      stop->signal();
      // After one Ctrl-C, a pager may take as long as it likes over the last frame.
      if (number != SIGINT || count > 1) exit_after(std::chrono::seconds(count > 2 ? 1 : 15), 1);
    }
  }).detach();
  return stop->fd();
}

void limit_exit_time(int status) { exit_after(std::chrono::seconds(10), status); }

Command::Command(const std::vector<std::string>& arguments, bool stdout_to_stderr) {
  // Were it ignored, the command's status would be thrown away.
  signal(SIGCHLD, SIG_DFL);
  auto [reading, writing] = make_pipe();
  pid_ = fork();
  if (pid_ < 0) fail("cannot start {}: {}", arguments[0], error_text(errno));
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
