#pragma once

#include "base/handles.hpp"

namespace kerntop {

// Prints "kerntop: MESSAGE" on standard error, as plain text.
void complain(const std::string& message);

// Turns SIGINT, SIGTERM and SIGHUP into a descriptor that becomes, and stays, readable. If kerntop is
// stuck and the user insists, it ends the process. Call once, before any other thread starts.
int watch_stop_signals();

// Ends the process with that status soon, should an orderly end be held up in the kernel.
void limit_exit_time(int status);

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
