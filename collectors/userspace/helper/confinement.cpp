#include "collectors/userspace/helper/confinement.hpp"

#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "base/failure.hpp"
#include "base/handles.hpp"

namespace kerntop {
namespace {

using Capabilities = Owned<std::remove_pointer_t<cap_t>, cap_free>;

void lower_limit(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_max, value);
  if (setrlimit(resource, &limit) != 0) fail("cannot set a resource limit: {}", error_text(errno));
}

// Puts all the permitted capabilities into effect, or none.
bool use_capabilities(bool all) {
  const Capabilities sets(cap_get_proc());
  if (!sets) return false;
  const int error =
      all ? cap_fill(sets.get(), CAP_EFFECTIVE, CAP_PERMITTED) : cap_clear_flag(sets.get(), CAP_EFFECTIVE);
  return error == 0 && cap_set_proc(sets.get()) == 0;
}

// A change of user resets these.
void restore_protections() {
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void filter_system_calls() {
  const auto check = [](int result) {
    if (result < 0) fail("cannot confine the parser with seccomp: {}", error_text(-result));
  };
  const Owned<void, seccomp_release> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
  check(filter ? 0 : -ENOMEM);
  // The C library's fstat() is newfstatat, which can tell of a path no more than nobody may know.
  // To throw an exception takes futex, and under AddressSanitizer sigaltstack.
  for (const int call :
       {SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(recvmsg), SCMP_SYS(lseek), SCMP_SYS(dup),
        SCMP_SYS(close), SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(mmap), SCMP_SYS(munmap),
        SCMP_SYS(mremap), SCMP_SYS(brk), SCMP_SYS(futex), SCMP_SYS(sigaltstack), SCMP_SYS(exit_group)})
    check(seccomp_rule_add(filter.get(), SCMP_ACT_ALLOW, call, 0));
  // libelf checks a descriptor with F_GETFL. Other commands could send signals.
  for (const scmp_datum_t command : {F_GETFL, F_GETFD})
    check(seccomp_rule_add(filter.get(), SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
                           scmp_arg_cmp{1, SCMP_CMP_EQ, command}));
  check(seccomp_load(filter.get()));
}

}  // namespace

void die_with_parent(pid_t parent) {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) fail("the parent process has ended");
}

void limit_time() {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  timer_t timer{};
  const itimerspec once{{}, {kJobSeconds, 0}};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 || timer_settime(timer, 0, &once, nullptr) != 0)
    fail("cannot set a timer: {}", error_text(errno));
  lower_limit(RLIMIT_CPU, kJobCpuSeconds);
}

bool drop_capabilities() {
  const Capabilities none(cap_init());
  return none && cap_set_proc(none.get()) == 0;
}

void confine_parser(pid_t parent) {
  const int64_t used_kb = number_after(read_file("/proc/self/status").value_or(""), "VmData:").value_or(0);
  lower_limit(RLIMIT_DATA, static_cast<rlim_t>(used_kb) * 1024 + kParserBytes);
  lower_limit(RLIMIT_CORE, 0);
  lower_limit(RLIMIT_FSIZE, 0);
  // Whoever may not change user stays who they are, and the filter alone keeps them from their files.
  setgroups(0, nullptr);
  std::ignore = setresgid(kNobody, kNobody, kNobody);
  std::ignore = setresuid(kNobody, kNobody, kNobody);
  if (!drop_capabilities()) fail("cannot drop capabilities: {}", error_text(errno));
  restore_protections();
  die_with_parent(parent);
  filter_system_calls();
}

ActingAs::ActingAs(uid_t user, gid_t group) {
  // Without the right to change groups, a user's own files are still that user's to read.
  const bool grouped = setgroups(0, nullptr) == 0 || user == getuid();
  setfsgid(group);
  setfsuid(user);
  // It returns the id from before the call, and no error.
  succeeded_ = grouped && static_cast<uid_t>(setfsuid(user)) == user && use_capabilities(false);
  restore_protections();
}

ActingAs::~ActingAs() {
  setfsuid(geteuid());
  setfsgid(getegid());
  use_capabilities(true);
  restore_protections();
}

}  // namespace kerntop
