#include "collectors/tabs/threads/calls.hpp"

#include <sys/syscall.h>

#include <algorithm>

namespace kerntop {
namespace {

struct KnownCall {
  int number;
  const char* name;
  Subject subject;
};

#define CALL(name, subject) \
  KnownCall { SYS_##name, #name, Subject::subject }
#define ON_FILE(name) \
  KnownCall { SYS_##name, #name, Subject::descriptor }
#define PLAIN(name) \
  KnownCall { SYS_##name, #name, Subject::other }

// The calls that threads are commonly found asleep in. The kernel stack names any other.
// clang-format off
constexpr std::array kKnownCalls{
    ON_FILE(read), ON_FILE(readv), ON_FILE(pread64), ON_FILE(preadv), ON_FILE(preadv2),
    ON_FILE(write), ON_FILE(writev), ON_FILE(pwrite64), ON_FILE(pwritev), ON_FILE(pwritev2),
    ON_FILE(recvfrom), ON_FILE(recvmsg), ON_FILE(recvmmsg), ON_FILE(sendto), ON_FILE(sendmsg), ON_FILE(sendmmsg),
    ON_FILE(accept), ON_FILE(accept4), ON_FILE(connect), ON_FILE(sendfile), ON_FILE(splice), ON_FILE(tee),
    ON_FILE(vmsplice), ON_FILE(copy_file_range), ON_FILE(fsync), ON_FILE(fdatasync), ON_FILE(syncfs),
    ON_FILE(sync_file_range), ON_FILE(fallocate), ON_FILE(ftruncate), ON_FILE(flock), ON_FILE(fcntl),
    ON_FILE(ioctl), ON_FILE(getdents64), ON_FILE(fstat), ON_FILE(fstatfs), ON_FILE(lseek),
    CALL(ppoll, poll_list), CALL(futex, futex), CALL(execve, new_program), CALL(execveat, new_program),
    PLAIN(epoll_pwait), PLAIN(epoll_pwait2), PLAIN(pselect6), PLAIN(io_uring_enter), PLAIN(io_getevents),
    PLAIN(io_pgetevents), PLAIN(io_submit), PLAIN(nanosleep), PLAIN(clock_nanosleep), PLAIN(restart_syscall),
    PLAIN(wait4), PLAIN(waitid), PLAIN(rt_sigsuspend), PLAIN(rt_sigtimedwait), PLAIN(semop), PLAIN(semtimedop),
    PLAIN(msgrcv), PLAIN(msgsnd), PLAIN(mq_timedreceive), PLAIN(mq_timedsend), PLAIN(openat), PLAIN(openat2),
    PLAIN(close), PLAIN(newfstatat), PLAIN(statx), PLAIN(statfs), PLAIN(faccessat), PLAIN(unlinkat),
    PLAIN(renameat2), PLAIN(mkdirat), PLAIN(sync), PLAIN(msync), PLAIN(mmap), PLAIN(munmap), PLAIN(mprotect),
    PLAIN(madvise), PLAIN(brk), PLAIN(mlock), PLAIN(clone), PLAIN(clone3), PLAIN(exit), PLAIN(exit_group),
    PLAIN(mount), PLAIN(umount2), PLAIN(getrandom),
#ifdef SYS_poll
    // arm64 has none of these older ones.
    CALL(poll, poll_list), PLAIN(select), PLAIN(epoll_wait), PLAIN(pause), PLAIN(open), PLAIN(stat), PLAIN(lstat),
    PLAIN(access), PLAIN(unlink), PLAIN(rename), PLAIN(mkdir), PLAIN(rmdir), PLAIN(vfork),
#endif
};
// clang-format on

#undef CALL
#undef ON_FILE
#undef PLAIN

const KnownCall* known_call(const ThreadState& thread) {
  if (!thread.call || thread.call->of_32_bits) return nullptr;
  const auto* found = std::ranges::find(kKnownCalls, thread.call->number, &KnownCall::number);
  return found != kKnownCalls.end() ? found : nullptr;
}

// The registers of any other may tell of a call that has returned.
bool is_asleep(const ThreadState& thread) {
  return !thread.on_cpu && (thread.state == 'S' || thread.state == 'D');
}

}  // namespace

std::string activity_of(const ThreadState& thread) {
  if (thread.state == 'Z') return "exited";
  if (thread.state == 'T') return "stopped";
  if (thread.state == 'F') return "frozen";
  if (!is_asleep(thread)) return "running";
  if (const KnownCall* known = known_call(thread)) return known->name;
  if (thread.call)
    return fmt::format("{}system call {}", thread.call->of_32_bits ? "32-bit " : "", thread.call->number);
  return thread.registers.pc != 0 ? "a page fault or other trap" : "asleep in the kernel";
}

Subject subject_of(const ThreadState& thread) {
  const KnownCall* known = is_asleep(thread) ? known_call(thread) : nullptr;
  return known != nullptr ? known->subject : Subject::other;
}

}  // namespace kerntop
