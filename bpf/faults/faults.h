// What the fault programs share with user space.
#pragma once

#include "bpf/tasks/files.h"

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
