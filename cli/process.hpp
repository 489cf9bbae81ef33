#pragma once

#include <atomic>
#include <functional>

#include "base/handles.hpp"

namespace kerntop {

// Prints "kerntop: MESSAGE" on standard error, as plain text.
void complain(const std::string& message);

struct Outcome {
  int status = 0;
  std::string complaint;
};

// What `part` returns, or else the exit status and the words for what it throws.
Outcome outcome_of(const std::function<int()>& part);
// Makes the complaint, if there is one, and returns the status.
int report(const Outcome& outcome);

// Turns SIGINT, SIGTERM and SIGHUP into descriptors that become, and stay, readable. If kerntop is stuck and
// the user insists, it ends the process. All that it needs is made at once, so that stopping never fails.
class StopSignals {
 public:
  // The one instance. The first call must come before any other thread starts, and may throw Failure.
  static StopSignals& watch();

  [[nodiscard]] int stop_fd() const { return stop_.fd(); }
  // After one Ctrl-C, a pager may take as long as it likes over the last frame. After anything more, this is
  // readable too.
  [[nodiscard]] int hurry_fd() const { return hurry_.fd(); }
  // Ends the process with that status soon, should an orderly end be held up in the kernel.
  void limit_exit_time(int status);

 private:
  StopSignals();
  [[noreturn]] void run();

  Fd signals_;
  Wakeup stop_;
  Wakeup hurry_;
  Wakeup exiting_;
  std::atomic<int> status_{1};
};

// The COMMAND of the command line. It is forked at once, and runs when released.
class Command {
 public:
  // Must be made before any thread is.
  Command(const std::vector<std::string>& arguments, bool stdout_to_stderr);

  [[nodiscard]] int32_t pid() const { return pid_; }
  void release();
  // Readable once it has ended.
  [[nodiscard]] int exit_fd() const { return pidfd_.get(); }
  // As a shell reports it. Nothing while it runs.
  [[nodiscard]] std::optional<int> status() const;

 private:
  int32_t pid_ = 0;
  Fd pidfd_;
  Fd gate_;
};

}  // namespace kerntop
