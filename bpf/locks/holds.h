// What the programs that time holds share with user space.
#pragma once

#include <linux/types.h>

struct hold_key {
  __u64 address;
  __u64 task;
};

struct hold {
  __u64 since_ns;
  __u64 stack;
};
