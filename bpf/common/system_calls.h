// The table of system calls, for BPF programs and user space alike.
#pragma once

// The number of a call that this architecture lacks. A thread outside any call has -1.
enum { NO_CALL = -2, KNOWN_SYSCALLS = 512 };

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define CALL_NUMBER(x86, arm64) (x86)
#elif defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define CALL_NUMBER(x86, arm64) (arm64)
#else
#define CALL_NUMBER(x86, arm64) NO_CALL
#endif

// CALL_read and so on. Unlike SYS_read, each exists on every architecture.
enum call_number {
#define SYSTEM_CALL(name, x86, arm64, argument, sleep) CALL_##name = CALL_NUMBER(x86, arm64),
#include "bpf/common/system_calls.def"
#undef SYSTEM_CALL
};

// How a thread sleeps, as far as its state and its system call tell. These are bits.
enum sleep_class {
  SLEEP_IDLE = 0,
  SLEEP_BLOCKED = 1,  // in D state, or on a lock that a hook saw it ask for; the rest are interruptible
  SLEEP_OTHER = 2,    // in a fault, or in a call that has no class of its own
  SLEEP_POLL = 4,
  SLEEP_EPOLL = 8,
  SLEEP_RING = 16,  // for completions of io_uring or AIO
  SLEEP_FUTEX = 32,
  SLEEP_SEMAPHORE = 64,
  SLEEP_CHILD = 128,
  SLEEP_SIGNAL = 256,
  SLEEP_TIMER = 512,
};
