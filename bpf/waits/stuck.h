// What the programs that look into waits share with user space.
#pragma once

#include "bpf/common/system_calls.h"
#include "bpf/locks/locks.h"

#define STUCK_AFTER_NS 100000000ULL

enum {
  WANTED_SLOTS = 1 << 16,
  PEEK_BYTES = 16384,
  PEEK_WORDS = PEEK_BYTES / 8,
  MOST_WANTED_FILES = 4096,
  MOST_REFUSALS = 2048,
  MOST_SLEEPS_BETWEEN_TRIES = 2,
  // More than any handshake and login take.
  MANY_EXCHANGES = 20,
  MOST_SAMPLED_CONNECTIONS = 64,
};

// What user space wants to hear of a thread.
enum wish { WISH_NOTHING, WISH_IF_WAITING, WISH_ALWAYS };

// Beside the kernel's own types of lock. A record's `lock` is then the file's inode.
enum { LOCK_RETRIED_FILE = 64 };

enum thread_flag {
  THREAD_ASLEEP = 1,
  THREAD_BLOCKED = 2,  // in D state
  THREAD_MAY_WAIT = 4,
  THREAD_ON_CPU = 8,
  THREAD_FROZEN = 16,
  THREAD_THROTTLED = 32,
  THREAD_IN_IOWAIT = 64,
  THREAD_OF_KERNEL = 128,
  THREAD_IN_FAULT = 256,
};

struct thread_record {
  __u64 key;
  __u64 task;
  __u64 since_ns;  // it has been asleep, or waiting for `lock`, since then at the latest
  __u64 voluntary_switches;
  __u64 forced_switches;
  __u64 stack_end;
  __u64 lock;  // the one that the contention hooks saw it begin to wait for
  __u64 arguments[3];
  __s32 syscall;  // negative outside one, and for a program of another word size
  __u32 lock_type;
  __u32 state_bits;
  __u32 threads;  // in its process
  __u32 flags;
  char state;  // ps's letter
  __u8 padding[3];
  struct kernel_stack stack;
};

// A thread's latest request for a file lock that was refused at once.
struct refusal {
  __u64 key;
  __u64 first_ns;  // of the unbroken run of such refusals
  __u64 last_ns;
  __u64 pause_ns;  // between the last two, or 0 if there has been only one
  // The thread's counts at the last.
  __u64 sleeps;
  __u64 written_bytes;
  __u64 inode;
  __u64 inode_number;
  // As in a file_lock.
  __u64 file;
  __u64 owner;
  __s64 start;
  __s64 end;
  __u32 flags;
  __u32 type;
};

// A descriptor whose file was asked for: by its address, by that of its private data, or by a key below.
struct opener_record {
  __u64 wanted;
  __u64 task;
  __u64 file;
  __u64 inode;
  __u32 descriptor;
  __s32 process;
};

// Keys for TCP sockets, none of which is a kernel address. The first finds the socket whose first received
// sequence number is that one or the next.
#define SEQUENCE_KEY(sequence) (1ULL << 48 | (__u32)(sequence))
#define LISTENERS_KEY (2ULL << 48)
// A sample of the connections to an endpoint that have had MANY_EXCHANGES, by the last 32 bits of its address
// and by its port, both in the network's byte order.
#define ENDPOINT_KEY(address, port) (3ULL << 48 | (__u64)(port) << 32 | (__u32)(address))
#define IS_TCP_KEY(key) ((key) >> 48 <= 3)
