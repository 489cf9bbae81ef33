#include "collectors/userspace/helper/job.hpp"

#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "base/thread.hpp"
#include "base/units.hpp"
#include "collectors/userspace/helper/channel.hpp"
#include "collectors/userspace/helper/confinement.hpp"
#include "collectors/userspace/process/live_process.hpp"

namespace kerntop {
namespace {

// What comes with a file, or without one where there is no reason to give. A message cannot be empty.
constexpr std::string_view kNoRefusal = "=";
// A parser's last message. It is too short to be a request.
constexpr std::string_view kParserDone = ".";

// Closes all but these and the standard three, which lead nowhere.
void keep_only(std::array<int, 3> kept) {
  std::ranges::sort(kept);
  int next = STDERR_FILENO + 1;
  for (const int fd : kept) {
    if (fd > next) close_range(static_cast<unsigned>(next), static_cast<unsigned>(fd - 1), 0);
    next = std::max(next, fd + 1);
  }
  close_range(static_cast<unsigned>(next), ~0U, 0);
}

Fd ask_for_file(int opener, int32_t pid, const FileRequest& request) {
  std::string bytes;
  ByteWriter(bytes).number(static_cast<uint32_t>(pid));
  write_all(opener, bytes + request.encode());
  std::optional<Message> reply = receive_message(opener);
  if (!reply) return {};
  if (reply->bytes != kNoRefusal) fail("{}", reply->bytes);
  return std::move(reply->file);
}

[[noreturn]] void be_parser(ProcessParser parser, std::string_view request, int opener, int socket,
                            pid_t helper) {
  JobReply reply;
  try {
    // The job's own process may hang beyond the reach of SIGKILL, and timers are not inherited.
    limit_time();
    confine_parser(helper);
    reply.answer = parser(request, [opener](int32_t pid) {
      return open_live_process([=](const FileRequest& file) { return ask_for_file(opener, pid, file); });
    });
  } catch (const std::bad_alloc&) {
    reply.trouble = "its files take too much memory to read";
  } catch (const std::exception& error) {
    reply.trouble = error.what();
  }
  send_record(socket, encode_job_reply(reply));
  // It stays until its CPU time has been read.
  write_all(opener, kParserDone);
  receive_message(opener);
  _exit(0);
}

int64_t used_cpu_ns(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
  return time.tv_sec * kSecond + time.tv_nsec;
}

// Like fork(), but the helper is the parent. A process that hangs could not reap a child of its own.
pid_t fork_sibling() { return static_cast<pid_t>(syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0)); }

}  // namespace

void Job::run(JobKind kind) {
  try {
#define KERNTOP_JOB(name) \
  if (kind == JobKind::name) jobs::name(*this);
#define KERNTOP_PARSER(name) \
  if (kind == JobKind::name) parse(parsers::name, request());
#include "collectors/userspace/helper/jobs.def"
#undef KERNTOP_JOB
#undef KERNTOP_PARSER
  } catch (const Failure& failure) {
    last_record_.trouble = failure.what();
  }
  last_record_.cpu_ns += std::max<int64_t>(used_cpu_ns(getpid()), 1);
  send_record(socket_, encode_job_reply(last_record_));
}

Fd Job::open_file(int32_t pid, const FileRequest& asked) {
  const auto target = std::ranges::find(order_.targets, pid, &JobTarget::pid);
  if (target == order_.targets.end()) return {};
  const int refusals = opener_.refusals();
  Fd file = files_.try_emplace(pid, *target, opener_).first->second.open(asked);
  // An answer is worth having without a debug file, but could mislead without the program itself.
  if (opener_.refusals() != refusals && asked.kind == FileRequest::Kind::mapped)
    last_record_.trouble = "its files are on a file system that does not answer";
  return file;
}

std::unique_ptr<Process> Job::open_process(int32_t pid) {
  return open_live_process([this, pid](const FileRequest& asked) { return open_file(pid, asked); });
}

bool Job::serve_files(int parser_socket) {
  while (const std::optional<Message> asked = receive_message(parser_socket)) {
    if (asked->bytes == kParserDone) return true;
    try {
      ByteReader reader(asked->bytes);
      const auto pid = static_cast<int32_t>(reader.number());
      send_message(parser_socket, kNoRefusal, open_file(pid, FileRequest::decode(reader)).get());
    } catch (const Failure& failure) {
      send_message(parser_socket, failure.what(), -1);
    }
  }
  return false;
}

void Job::parse(ProcessParser parser, std::string_view parser_request) {
  auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  const pid_t helper = getppid();
  const pid_t child = fork_sibling();
  if (child < 0) fail("cannot start a parser: {}", task_error_text(errno));
  if (child == 0) {
    keep_only({theirs.get(), socket_, opener_.turns().get()});
    be_parser(parser, parser_request, theirs.get(), socket_, helper);
  }
  theirs = Fd();
  if (!serve_files(ours.get())) fail("its files are damaged, or take too long to read");
  last_record_.cpu_ns += used_cpu_ns(child);
}

}  // namespace kerntop
