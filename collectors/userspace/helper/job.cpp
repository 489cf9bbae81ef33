#include "collectors/userspace/helper/job.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/thread.hpp"
#include "base/units.hpp"
#include "collectors/userspace/helper/channel.hpp"
#include "collectors/userspace/helper/confinement.hpp"
#include "collectors/userspace/process/live_process.hpp"

namespace kerntop {
namespace {

// What comes with a file, or without one where there is no reason to give. A message cannot be empty.
constexpr std::string_view kNoRefusal = "=";

// Closes all but these and the standard three, which lead nowhere.
void keep_only(int one, int other) {
  const auto [low, high] = std::minmax({static_cast<unsigned>(one), static_cast<unsigned>(other)});
  close_range(STDERR_FILENO + 1, low - 1, 0);
  close_range(low + 1, high - 1, 0);
  close_range(high + 1, ~0U, 0);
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
                            pid_t parent) {
  JobReply reply;
  try {
    keep_only(opener, socket);
    // Its parent may hang beyond the reach of SIGKILL, and timers are not inherited.
    limit_time();
    confine_parser(parent);
    reply.answer = parser(request, [opener](int32_t pid) {
      return open_live_process([=](const FileRequest& file) { return ask_for_file(opener, pid, file); });
    });
  } catch (const std::bad_alloc&) {
    reply.trouble = "its files take too much memory to read";
  } catch (const std::exception& error) {
    reply.trouble = error.what();
  }
  send_record(socket, encode_job_reply(reply));
  _exit(0);
}

int64_t used_cpu_ns(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kSecond +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

}  // namespace

void Job::run(JobKind kind) {
  JobReply last;
  try {
#define KERNTOP_JOB(name) \
  if (kind == JobKind::name) jobs::name(*this);
#define KERNTOP_PARSER(name) \
  if (kind == JobKind::name) parse(parsers::name, request());
#include "collectors/userspace/helper/jobs.def"
#undef KERNTOP_JOB
#undef KERNTOP_PARSER
  } catch (const Failure& failure) {
    last.trouble = failure.what();
  }
  last.cpu_ns = std::max<int64_t>(used_cpu_ns(RUSAGE_SELF) + used_cpu_ns(RUSAGE_CHILDREN), 1);
  send_record(socket_, encode_job_reply(last));
}

Fd Job::open_file(int32_t pid, const FileRequest& asked) {
  const auto target = std::ranges::find(order_.targets, pid, &JobTarget::pid);
  if (target == order_.targets.end()) return {};
  return files_.try_emplace(pid, *target).first->second.open(asked);
}

std::unique_ptr<Process> Job::open_process(int32_t pid) {
  return open_live_process([this, pid](const FileRequest& asked) { return open_file(pid, asked); });
}

void Job::serve_files(int parser_socket) {
  while (const std::optional<Message> asked = receive_message(parser_socket)) {
    try {
      ByteReader reader(asked->bytes);
      const auto pid = static_cast<int32_t>(reader.number());
      send_message(parser_socket, kNoRefusal, open_file(pid, FileRequest::decode(reader)).get());
    } catch (const Failure& failure) {
      send_message(parser_socket, failure.what(), -1);
    }
  }
}

void Job::parse(ProcessParser parser, std::string_view parser_request) {
  auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  const pid_t self = getpid();
  const pid_t child = fork();
  if (child < 0) fail("cannot start a parser: {}", task_error_text(errno));
  if (child == 0) be_parser(parser, parser_request, theirs.get(), socket_, self);
  theirs = Fd();
  serve_files(ours.get());
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) fail("its files are damaged, or take too long to read");
}

}  // namespace kerntop
