// What the programs that measure resources share with user space.
#pragma once

#include "bpf/tasks/tasks.h"

enum census_type { CENSUS_PROCESS, CENSUS_RUNNING_THREAD };

// Of the limits that a cgroup and its ancestors set, the one that is nearest.
struct nearest_limit {
  __u64 cgroup;  // the key of its name, or 0 if there is no limit to speak of
  __u64 used;
  __u64 limit;
};

struct census_process {
  __u32 type;
  __u32 threads;
  __u64 key;
  __u64 parent;
  __u64 start_ns;
  __u64 heap_pages;  // anonymous, resident or swapped
  __u64 swapped_pages;
  __u64 huge_pages;    // of hugetlbfs, as small ones
  __u64 shared_pages;  // of tmpfs and shared memory, mapped
  __u64 table_bytes;
  __u64 task_limit;     // RLIMIT_NPROC
  __u64 refused_forks;  // in its cgroup, ever
  struct nearest_limit pids;
  struct nearest_limit memory;
  __u64 network;  // the address of its namespace
  __u64 mounts;   // likewise
  __u32 descriptor_limit;
  __u32 descriptors;  // below the limit; 0 unless they may be near it
  __u32 mappings;
  __u32 uid;                // the real one
  __u32 inotify_instances;  // this and the next are its user's
  __u32 inotify_watches;
  __u32 port_range;  // the first local port, and above it the last
  __u32 padding;
  __s32 pid;  // in the machine's own namespace
  __u32 zombie;
  char comm[COMM_BYTES];
};

struct census_thread {
  __u32 type;
  __u32 kernel_thread;
  __u64 key;
  __u64 process;
  __u64 run_ns;
  __u64 user_ns;  // this and the next are counted in ticks
  __u64 system_ns;
};

enum descriptor_kind {
  DESCRIPTOR_FILE,
  DESCRIPTOR_DIRECTORY,
  DESCRIPTOR_PIPE,
  DESCRIPTOR_INTERNET_SOCKET,
  DESCRIPTOR_OTHER_SOCKET,
  DESCRIPTOR_DEVICE,
  DESCRIPTOR_INOTIFY,
  DESCRIPTOR_EPOLL,
  DESCRIPTOR_EVENT,
  DESCRIPTOR_TIMER,
  DESCRIPTOR_OTHER,
  DESCRIPTOR_KINDS,
};

enum descriptor_flag {
  DESCRIPTOR_WRITES = 1,
  DESCRIPTOR_DELETED = 2,
  DESCRIPTOR_IN_MEMORY = 4,    // on tmpfs
  DESCRIPTOR_PEER_CLOSED = 8,  // a socket in CLOSE_WAIT
  DESCRIPTOR_LOCAL_PORT = 16,  // a socket whose port is in the range that the kernel gives out
};

struct descriptor_record {
  __u64 process;
  __u64 inode;  // its address
  __u64 bytes;  // a file's blocks, or what a pipe or a socket has queued
  __u64 cached_bytes;
  __u32 device;
  __u32 number;
  __u32 kind;
  __u32 flags;
};

// Processes of one name that ended alike under one starter.
struct exit_key {
  __u64 starter;
  __u64 cgroup;
  char comm[COMM_BYTES];
};

struct exit_tally {
  __u64 exits;
  __u64 failures;
  // Of the latest failure.
  __u64 process;
  __u64 lived_ns;
  __u32 status;  // as wait(2) gives it
  __u32 only_forked;
  char parent_comm[COMM_BYTES];  // empty if that is the starter
};

struct refusal_key {
  __u64 process;
  __u32 device;  // of its first argument, if that is an open file
  __u16 error;
  __u16 call;
};

enum { MOST_EXIT_TALLIES = 512, MOST_REFUSAL_TALLIES = 1024 };
