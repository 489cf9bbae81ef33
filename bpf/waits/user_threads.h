// What the iterators over chosen threads share with user space.
#pragma once

#include "bpf/locks/locks.h"

enum {
  // The start of struct pt_regs: all of x86-64's, and arm64's as far as the number of the system call.
  SAVED_WORDS = 36,
  MOST_WANTED_THREADS = 16384,
  MOST_WANTED_SOCKETS = 64,
  UNIX_PATH_BYTES = 108,
};

struct user_thread {
  __u64 key;
  __u64 runs;  // times that it has been put on a CPU
  __u64 run_ns;
  __u64 saved[SAVED_WORDS];  // 0 if it has no user space
  char state;                // R, S, D, T or Z, as in ps, or F if it is frozen
  __u8 on_cpu;
  __u8 padding[6];
  struct kernel_stack stack;
};

struct user_socket {
  __u32 fd;
  __u16 family;
  __u16 protocol;
  __u16 local_port;
  __u16 peer_port;  // in network order
  __u8 local[16];
  __u8 peer[16];
  __u32 path_bytes;
  char path[UNIX_PATH_BYTES];  // its own, or else its peer's
};
