#include "base/patience.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/thread.hpp"

namespace kerntop {
namespace {

// The first byte of the reader's answer.
enum Outcome : char { kDone = 'd', kFailure = 'f', kUsageError = 'u' };

// Those of kerntop's descriptors that it kept would keep hooks attached, and a pipe's reader waiting.
void become_reader(int answer_fd) {
  prctl(PR_SET_NAME, "kt-reader");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(answer_fd, STDOUT_FILENO);
  close_range(STDERR_FILENO, ~0U, 0);
}

std::optional<std::string> read_until(const Fd& pipe, int64_t deadline_ns) {
  std::string text;
  std::array<char, 8192> block{};
  for (;;) {
    const int64_t left_ns = deadline_ns - monotonic_ns();
    if (!wait_readable({pipe.get()}, std::max<int64_t>(left_ns, 0))) {
      if (left_ns <= 0) return std::nullopt;
      continue;
    }
    const ssize_t count = read(pipe.get(), block.data(), block.size());
    if (count <= 0) return text;
    text.append(block.data(), static_cast<size_t>(count));
  }
}

// One that the kernel will not let go of is left behind.
void reap(pid_t pid) {
  constexpr int kMostMilliseconds = 200;
  for (int waited = 0; waited < kMostMilliseconds && waitpid(pid, nullptr, WNOHANG) == 0; ++waited)
    wait_readable({}, kMillisecond);
}

std::optional<std::string> printed_within(int64_t patience_ns, const std::function<void()>& print) {
  auto [reading, writing] = make_pipe();
  const pid_t pid = fork();
  if (pid < 0) fail("cannot start a process: {}", task_error_text(errno));
  if (pid == 0) {
    become_reader(writing.get());
    print();
    _exit(0);
  }
  writing = Fd();
  std::optional<std::string> text = read_until(reading, monotonic_ns() + patience_ns);
  if (!text) kill(pid, SIGKILL);
  reap(pid);
  return text;
}

std::string outcome_of(const std::function<std::string()>& work) {
  try {
    return char{kDone} + work();
  } catch (const UsageError& error) {
    return char{kUsageError} + error_text(error);
  } catch (const std::exception& error) {
    return char{kFailure} + error_text(error);
  }
}

}  // namespace

std::optional<std::string> within(int64_t patience_ns, const std::function<std::string()>& work) {
  const auto answer = printed_within(patience_ns, [&] { write_all(STDOUT_FILENO, outcome_of(work)); });
  if (!answer) return std::nullopt;
  if (answer->empty()) fail("the process that reads files, kt-reader, has been killed");
  if (answer->front() == kUsageError) throw UsageError(answer->substr(1));
  if (answer->front() == kFailure) throw Failure(answer->substr(1));
  return answer->substr(1);
}

std::optional<std::string> output_within(int64_t patience_ns, const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  return printed_within(patience_ns, [&] { execve(words[0], words.data(), &words.back()); });
}

PathKind look_at(const std::string& path) {
  const auto answer = within(kFilePatienceNs, [&] {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) ? "other" : "";
  });
  if (!answer) return PathKind::hung;
  return answer->empty() ? PathKind::file_or_absent : PathKind::other;
}

}  // namespace kerntop
