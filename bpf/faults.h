// What the fault programs share with user space.
#pragma once

#include <linux/types.h>

// Keys of things that are not files. Real keys are far larger.
enum { FILE_UNKNOWN, FILE_SWAP, FILE_SOCKET, FILE_PIPE };

struct fault_key {
  __u64 task;
  __u64 file;
  __u64 charged_cgroup;
};

struct fault_totals {
  __u64 faults;
  __u64 timed;  // those whose start was seen
  __u64 wait_ns;
  __u64 max_ns;
};

struct fault_record {
  struct fault_key key;
  __u64 time_ns;
  __s64 wait_ns;  // or -1
  __s64 offset;   // or -1
};

// btrfs is usually a module, whose types CO-RE sees only with CAP_SYS_ADMIN. All 0 when unknown.
struct btrfs_layout {
  __s32 root_from_inode;
  __s32 device_in_root;
};
