#include "collectors/tracefs/watchdog.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/failure.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "collectors/tracefs/tracefs.hpp"

namespace kerntop {
namespace {

[[noreturn]] void watch(int lifeline, int32_t owner) {
  // Out of reach of the terminal's signals, and of `pkill kerntop`.
  setsid();
  prctl(PR_SET_NAME, "kt-watchdog");
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  dup2(lifeline, STDIN_FILENO);
  close_range(STDOUT_FILENO, ~0U, 0);

  char byte = 0;
  while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR) {
  }
  try {
    const Tracefs tracefs;
    const auto is_owners = [&](const std::string& name) {
      return name.starts_with(Tracefs::instance_prefix(owner));
    };
    // A dying process closes its files one by one, so its instances may be busy a little longer.
    for (int attempt = 0; attempt < 600 && std::ranges::any_of(tracefs.sweep(), is_owners); ++attempt)
      wait_readable({}, 100 * kMillisecond);
  } catch (const std::exception&) {
    // Whatever is left, the next kerntop removes.
  }
  _exit(0);
}

}  // namespace

Watchdog::Watchdog() {
  auto [reading, writing] = make_pipe();
  const int32_t owner = getpid();
  pid_ = fork();
  if (pid_ < 0) fail("cannot start the watchdog process: {}", task_error_text(errno));
  if (pid_ == 0) watch(reading.get(), owner);
  lifeline_ = std::move(writing);
}

Watchdog::~Watchdog() {
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace kerntop
