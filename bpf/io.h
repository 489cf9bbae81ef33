// What the I/O programs share with user space.
#pragma once

#include <linux/types.h>

enum { SYSCALL_NUMBERS = 512 };

// An entry in the tables from system call numbers: 0, or the call's index plus one, with a flag.
enum { CALL_INDEX_MASK = 0x7f, CALL_VECTOR = 0x80 };

struct io_key {
  __u64 task;
  __u64 file;
  __u32 call;
  __u32 error;
};

struct io_totals {
  __u64 calls;
  __u64 requested_bytes;
  __u64 bytes;
  __u64 wait_ns;
};

// A call that a signal interrupts returns one of these inside the kernel; the program never sees them.
enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };
