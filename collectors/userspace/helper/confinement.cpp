#include "collectors/userspace/helper/confinement.hpp"

#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <ctime>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "collectors/userspace/process/registers.hpp"

namespace kerntop {
namespace {

constexpr uint32_t kOwnArchitecture = kOwnMachine == Machine::arm64 ? AUDIT_ARCH_AARCH64 : AUDIT_ARCH_X86_64;

void lower_limit(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_max, value);
  if (setrlimit(resource, &limit) != 0) fail("cannot set a resource limit: {}", error_text(errno));
}

// Puts all the permitted capabilities into effect, or none.
bool use_capabilities(bool all) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  for (__user_cap_data_struct& set : sets) set.effective = all ? set.permitted : 0;
  return syscall(SYS_capset, &header, sets.data()) == 0;
}

// A change of user resets these.
void restore_protections() {
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void filter_system_calls() {
  constexpr uint32_t kRefuse = SECCOMP_RET_ERRNO | EPERM;
  std::vector<sock_filter> program{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kOwnArchitecture, 1, 0),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  const auto allow_if = [&](uint32_t value) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1));
    program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  };
  // The C library's fstat() is newfstatat, which can tell of a path no more than nobody may know.
  // To throw an exception takes futex, and under AddressSanitizer sigaltstack.
  for (const uint32_t call : {SYS_read, SYS_pread64, SYS_write, SYS_recvmsg, SYS_lseek, SYS_dup, SYS_close,
                              SYS_fstat, SYS_newfstatat, SYS_mmap, SYS_munmap, SYS_mremap, SYS_brk, SYS_futex,
                              SYS_sigaltstack, SYS_exit_group})
    allow_if(call);
  // libelf checks a descriptor with F_GETFL. Other commands could send signals.
  program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 1, 0));
  program.push_back(BPF_STMT(BPF_RET | BPF_K, kRefuse));
  program.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])));
  allow_if(F_GETFL);
  allow_if(F_GETFD);
  program.push_back(BPF_STMT(BPF_RET | BPF_K, kRefuse));
  const sock_fprog filter{static_cast<uint16_t>(program.size()), program.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    fail("cannot confine the parser with seccomp: {}", error_text(errno));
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
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  return syscall(SYS_capset, &header, none.data()) == 0;
}

void confine_parser(pid_t parent) {
  const int64_t used_kb = number_after(read_file("/proc/self/status").value_or(""), "VmData:").value_or(0);
  lower_limit(RLIMIT_DATA, static_cast<rlim_t>(used_kb) * 1024 + kParserBytes);
  lower_limit(RLIMIT_CORE, 0);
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
