// Runs a command, and makes its Nth creation of a thread, process, descriptor, mapping or BPF object fail:
//   refuse N COMMAND...
// With REFUSED_PATH in the environment, only the openings of that path count.
// The last line of standard error tells how many there were, and which was refused. The status is the
// command's.
#include <fmt/core.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "tests/guest/workload_support.hpp"

namespace {

using workload::must;

struct Creation {
  unsigned number;
  const char* name;
  int error;
};

constexpr std::array<Creation, 15> kCreations{{{SYS_clone, "clone", EAGAIN},
                                               {SYS_clone3, "clone3", EAGAIN},
                                               {SYS_openat, "openat", EMFILE},
                                               {SYS_eventfd2, "eventfd", EMFILE},
                                               {SYS_pipe2, "pipe", EMFILE},
                                               {SYS_socket, "socket", EMFILE},
                                               {SYS_socketpair, "socketpair", EMFILE},
                                               {SYS_signalfd4, "signalfd", EMFILE},
                                               {SYS_epoll_create1, "epoll", EMFILE},
                                               {SYS_memfd_create, "memfd", EMFILE},
                                               {SYS_perf_event_open, "perf_event", EMFILE},
                                               {SYS_fsopen, "fsopen", EMFILE},
                                               {SYS_fsmount, "fsmount", EMFILE},
                                               {SYS_mmap, "mmap", ENOMEM},
                                               {SYS_bpf, "bpf", ENOMEM}}};

// The sanitizers cannot go on without the anonymous memory and the plain pipes that they make for themselves.
bool creates(const seccomp_data& call) {
  if (call.nr == SYS_mmap) return (call.args[3] & (MAP_SHARED | MAP_STACK)) != 0;
  if (call.nr == SYS_pipe2) return call.args[1] != 0;
  if (call.nr != SYS_bpf) return true;
  return call.args[0] == BPF_MAP_CREATE || call.args[0] == BPF_PROG_LOAD || call.args[0] == BPF_LINK_CREATE ||
         call.args[0] == BPF_RAW_TRACEPOINT_OPEN || call.args[0] == BPF_ITER_CREATE;
}

bool opens(const seccomp_notif& request, const char* path) {
  const std::string wanted = std::string(path) + '\0';
  std::string asked(wanted.size(), '\0');
  const iovec own{asked.data(), asked.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const iovec theirs{reinterpret_cast<void*>(request.data.args[1]), asked.size()};
  return request.data.nr == SYS_openat &&
         process_vm_readv(static_cast<pid_t>(request.pid), &own, 1, &theirs, 1, 0) > 0 && asked == wanted;
}

bool may_be_refused(const seccomp_notif& request, const char* only_path, bool is_past_loader) {
  if (only_path != nullptr) return opens(request, only_path);
  // What the loader opens and maps before main() is not the command's to handle.
  const bool is_like_loader = request.data.nr == SYS_openat || request.data.nr == SYS_mmap;
  return creates(request.data) && (is_past_loader || !is_like_loader);
}

int listen_to_creations() {
  std::vector<sock_filter> program{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const Creation& creation : kCreations) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, creation.number, 0, 1));
    program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF));
  }
  program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
  return static_cast<int>(
      must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter)));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const long doomed = std::strtol(argv[1], nullptr, 10);
  const char* const only = std::getenv("REFUSED_PATH");
  std::array<int, 2> ends{};
  must(pipe2(ends.data(), O_CLOEXEC));
  const pid_t child = must(fork());
  if (child == 0) {
    const int own = listen_to_creations();
    must(write(ends[1], &own, sizeof own));
    // The loader's first call waits for the parent, which has taken its copy by then.
    must(fcntl(own, F_SETFD, 0));
    must(execvp(argv[2], argv + 2));
  }
  int theirs = 0;
  must(read(ends[0], &theirs, sizeof theirs));
  const int process = static_cast<int>(must(syscall(SYS_pidfd_open, child, 0)));
  const int listener = static_cast<int>(must(syscall(SYS_pidfd_getfd, process, theirs, 0)));

  long count = 0;
  const char* refused = "nothing";
  // It hangs up once the command's helper processes have ended too.
  int status = 0;
  std::array<pollfd, 2> ready{{{listener, POLLIN, 0}, {process, POLLIN, 0}}};
  while (must(poll(ready.data(), ready.size(), -1)) > 0 && (ready[0].revents & POLLHUP) == 0) {
    if (ready[1].revents != 0) ready[1].fd = -must(waitpid(child, &status, 0));
    seccomp_notif request{};
    if ((ready[0].revents & POLLIN) == 0 || ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) != 0)
      continue;
    seccomp_notif_resp response{request.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (may_be_refused(request, only, count > 0) && ++count == doomed) {
      const Creation& creation = *std::find_if(
          kCreations.begin(), kCreations.end(),
          [&](const Creation& each) { return static_cast<int>(each.number) == request.data.nr; });
      response = {request.id, 0, -creation.error, 0};
      refused = creation.name;
    }
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
  }
  if (ready[1].fd > 0) must(waitpid(child, &status, 0));
  fmt::print(stderr, "{} {}\n", count, refused);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
