#include "base/destination.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/bytes.hpp"
#include "base/handles.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

// The first byte of the writer's answer. A failure's text follows it.
enum Answer : char { kWritten, kNewFile, kClosed, kFailed };

bool send_message(int socket, std::string_view message) {
  const uint64_t size = message.size();
  for (std::string_view rest :
       {std::string_view(reinterpret_cast<const char*>(&size), sizeof size), message}) {
    while (!rest.empty()) {
      const ssize_t sent = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return false;
      if (sent > 0) rest.remove_prefix(static_cast<size_t>(sent));
    }
  }
  return true;
}

std::optional<std::string> receive_exactly(int socket, size_t size) {
  std::string bytes(size, '\0');
  for (size_t filled = 0; filled < size;) {
    const ssize_t count = recv(socket, &bytes[filled], size - filled, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    if (count > 0) filled += static_cast<size_t>(count);
  }
  return bytes;
}

std::optional<std::string> receive_message(int socket) {
  const auto size = receive_exactly(socket, sizeof(uint64_t));
  return size ? receive_exactly(socket, load<uint64_t>(size->data())) : std::nullopt;
}

std::string answer_to(const std::function<bool()>& action) {
  try {
    return {action() ? kWritten : kNewFile};
  } catch (const OutputClosed&) {
    return {kClosed};
  } catch (const std::exception& error) {
    return char{kFailed} + error_text(error);
  }
}

[[noreturn]] void serve_writes(int socket, const std::function<std::unique_ptr<Destination>()>& make) {
  // It ends when kerntop does, and keeps open nothing that another process may wait for.
  setsid();
  prctl(PR_SET_NAME, "kt-writer");
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  dup2(socket, STDIN_FILENO);
  close_range(STDOUT_FILENO, ~0U, 0);

  std::unique_ptr<Destination> destination;
  send_message(STDIN_FILENO, answer_to([&] { return (destination = make()) != nullptr; }));
  while (const auto bytes = destination ? receive_message(STDIN_FILENO) : std::nullopt)
    send_message(STDIN_FILENO, answer_to([&] { return destination->write(*bytes); }));
  destination.reset();
  _exit(0);
}

class WriterProcess : public Destination {
 public:
  explicit WriterProcess(const std::function<std::unique_ptr<Destination>()>& make) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      fail("cannot make a socket: {}", error_text(errno));
    socket_ = Fd(ends[0]);
    const Fd theirs(ends[1]);
    pid_ = fork();
    if (pid_ < 0) fail("cannot start the process that writes files: {}", task_error_text(errno));
    if (pid_ == 0) serve_writes(theirs.get(), make);
  }

  WriterProcess(const WriterProcess&) = delete;
  WriterProcess& operator=(const WriterProcess&) = delete;

  // Gives it a moment to tidy up.
  ~WriterProcess() override {
    shutdown(socket_.get(), SHUT_WR);
    while (wait_readable({socket_.get()}, kPatienceNs)) {
      if (receive_message(socket_.get())) continue;
      waitpid(pid_, nullptr, 0);
      break;
    }
  }

  void await_opening_briefly() {
    if (wait_readable({socket_.get()}, kPatienceNs)) await_opening();
  }

 private:
  static constexpr int64_t kPatienceNs = 1500 * kMillisecond;

  bool take_answer() {
    const auto answer = receive_message(socket_.get());
    if (!answer) fail<OutputBroken>("the process that writes the file, kt-writer, has been killed");
    if (answer->front() == kFailed) throw Failure(answer->substr(1));
    if (answer->front() == kClosed) throw OutputClosed();
    return answer->front() == kWritten;
  }

  void await_opening() {
    try {
      if (!std::exchange(opened_, true)) take_answer();
    } catch (const Failure& failure) {
      throw OutputBroken(failure.what());
    }
  }

  bool put(std::string_view bytes) override {
    await_opening();
    send_message(socket_.get(), bytes);
    return take_answer();
  }

  Fd socket_;
  pid_t pid_ = 0;
  bool opened_ = false;
};

}  // namespace

bool Destination::write(std::string_view bytes) {
  writing_since_ns_ = monotonic_ns();
  try {
    const bool written = put(bytes);
    writing_since_ns_ = 0;
    return written;
  } catch (const std::exception&) {
    writing_since_ns_ = 0;
    throw;
  }
}

std::unique_ptr<Destination> in_own_process(const std::function<std::unique_ptr<Destination>()>& make) {
  auto process = std::make_unique<WriterProcess>(make);
  process->await_opening_briefly();
  return process;
}

}  // namespace kerntop
