// The helper is a small process that only forks: each job runs in a child, which may hang or crash alone.
#include "collectors/userspace/helper/helper_main.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "collectors/userspace/helper/channel.hpp"
#include "collectors/userspace/helper/confinement.hpp"
#include "collectors/userspace/helper/job.hpp"
#include "collectors/userspace/helper/mount_turn.hpp"

namespace kerntop {
namespace {

bool main_has_asked = false;

// Gives up what kerntop has taken to stay responsive, and all that it has open.
void drop_priorities_and_files() {
  prctl(PR_SET_NAME, kHelperName);
  close_range(STDOUT_FILENO, ~0U, 0);
  // What a library prints must not land in a file or a socket that took these numbers.
  for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; ++fd) open("/", O_PATH);
  std::ignore = chdir("/");
  const sched_param none{};
  sched_setscheduler(0, SCHED_OTHER, &none);
  if (getpriority(PRIO_PROCESS, 0) < 0) setpriority(PRIO_PROCESS, 0, 0);
  constexpr int kOfProcess = 1;
  syscall(SYS_ioprio_set, kOfProcess, 0, 0);
  write_all(Fd(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "1000");
  // A core dump would hold other processes' memory.
  prctl(PR_SET_DUMPABLE, 0);
  // Anybody can start the program under the helper's name, so its file must lend no rights here.
  if (getauxval(AT_SECURE) != 0 && (setuid(getuid()) != 0 || !drop_capabilities())) _exit(1);
}

// Were the signal ignored instead, their CPU time would be counted nowhere.
void reap_jobs(int /*signal*/) {
  const int saved = errno;
  while (waitpid(-1, nullptr, WNOHANG) > 0) {
  }
  errno = saved;
}

[[noreturn]] void run_job(JobKind kind, int socket, pid_t helper) {
  try {
    // Once the helper is gone, nobody may keep its socket open.
    dup2(STDOUT_FILENO, STDIN_FILENO);
    signal(SIGCHLD, SIG_DFL);
    die_with_parent(helper);
    limit_time();
    Job(decode_job_order(read_to_end(socket)), socket).run(kind);
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

std::optional<int> run_helper_if_asked(int argc, char** argv) {
  main_has_asked = true;
  if (argc != 1 || std::string_view(argv[0]) != kHelperName) return std::nullopt;
  drop_priorities_and_files();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  signal(SIGCHLD, reap_jobs);
  prepare_mount_turns();
  const pid_t helper = getpid();
  while (const std::optional<Message> order = receive_message(STDIN_FILENO)) {
    if (order->file && fork() == 0) run_job(static_cast<JobKind>(order->bytes[0]), order->file.get(), helper);
  }
  return 0;
}

bool can_be_helper() { return main_has_asked; }

}  // namespace kerntop
