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

// A call that a signal interrupts returns one of these codes inside the kernel; the program never sees them.
// The call then starts again, unless a handler runs and the code and the handler's flags say otherwise.
enum { RESTART_IF_ASKED = -512, RESTART_ALWAYS = -513, LAST_RESTART_CODE = -516 };
enum {
  LAST_NON_HANDLER = 1,
  HANDLER_ASKS_TO_RESTART = 0x10000000,
  INTERRUPTED_ERROR = 4
};  // SIG_IGN, SA_RESTART, EINTR

#define IS_RESTART_CODE(result) ((result) <= RESTART_IF_ASKED && (result) >= LAST_RESTART_CODE)
#define FAILS_WHEN_HANDLED(code, flags) \
  ((code) == RESTART_IF_ASKED ? ((flags)&HANDLER_ASKS_TO_RESTART) == 0 : (code) != RESTART_ALWAYS)
