// What the programs that time waits for pthread locks share with user space. They fill a table of struct
// lock_waits, in whose keys `stack` is the id of a sample, `owner` is a tid in the owner's own pid namespace,
// and `owner_certain` holds enum user_lock_trait.
#pragma once

#include "bpf/locks/locks.h"

enum user_lock_type { USER_MUTEX, USER_RWLOCK };
enum user_lock_trait { TRAIT_PRIVATE = 1, TRAIT_IN_PID_NAMESPACE = 2 };

enum { USER_REGISTER_WORDS = 34, USER_STACK_PIECE = 512, USER_STACK_PIECES = 16 };
// User space names this many stacks between two looks at them, at most.
enum { USER_STACKS_PER_LOOK = 16 };

struct user_stack_sample {
  __u64 id;
  __u64 task;
  __u64 lock;
  __u64 pieces;
  __u64 saved[USER_REGISTER_WORDS];  // the start of struct pt_regs
  char stack[USER_STACK_PIECES][USER_STACK_PIECE];
};
