// What the task programs share with user space.
#pragma once

#include <linux/types.h>

enum {
  COMM_BYTES = 16,
  PATH_BYTES = 4096,
  STACK_DEPTH = 32,
  // Keys for work that belongs to no known task. Real keys are far larger.
  NO_TASK_KEY = 0,
  IDLE_TASK_KEY = 1,
  OUTSIDE_TASK_KEY = 2,
};

// What each object counts on each CPU.
enum tally { TALLY_LOST, TALLY_PRICES, TALLIES };

// What a hook may have left open in a task's state when it came off.
enum loose_end { LOOSE_LOCK_WAIT, LOOSE_USER_LOCK_WAIT, LOOSE_RECLAIM };

// The first field of every record in the announcements ring.
enum announcement {
  ANNOUNCE_TASK,
  ANNOUNCE_CGROUP,
  ANNOUNCE_FILE,
  ANNOUNCE_GONE,
};

enum task_flag {
  TASK_FLAG_WATCHED = 1,
  TASK_FLAG_EXITED = 2,
  TASK_FLAG_PROCESS_EXITED = 4,
  TASK_FLAG_SIBLINGS_CHANGED = 8,  // the process's other threads changed too, unannounced
  TASK_FLAG_EXECED = 16,
};

struct task_record {
  __u32 type;
  __u32 flags;
  __u64 key;
  __u64 process_key;
  __u64 time_ns;
  __u64 start_ns;
  __u64 watched_since_ns;
  __u64 cgroup;
  __u64 peak_rss_pages;
  __s32 global_tid;
  __s32 tid;  // in kerntop's pid namespace, or 0
  __s32 pid;
  __s32 parent_pid;
  __u32 uid;
  __u32 padding;
  char comm[COMM_BYTES];
  char process_comm[COMM_BYTES];
};

// The kernel has let go of the task. This can be long after its exit began.
struct gone_record {
  __u32 type;
  __u32 padding;
  __u64 key;
  __u64 time_ns;
};

struct user_record {
  __u64 process_key;
  __u64 uid;
};

struct size_record {
  __u64 key;
  __u64 rss_pages;
  __u64 peak_rss_pages;
};

// What the kernel counts for a thread without any hook. One that it does not keep is ~0.
enum thread_counter {
  COUNTER_MAJOR_FAULTS,
  COUNTER_READS,
  COUNTER_WRITES,
  COUNTER_READ_BYTES,
  COUNTER_WRITTEN_BYTES,
  THREAD_COUNTERS,
};

struct counter_record {
  __u64 key;
  __u64 start_ns;
  __u64 counts[THREAD_COUNTERS];
};

enum name_flag {
  NAME_CUT = 1,
  NAME_DELETED = 2,
  NAME_SHMEM = 4,
  NAME_UNMOUNTED = 8,  // on one of the kernel's internal mounts, so that it has no path
};

// Followed by `length` bytes: the path's components, innermost first, each ending in NUL.
struct name_record {
  __u32 type;
  __u32 flags;
  __u64 key;
  __u64 inode;
  __u32 device;
  __u32 length;
};

// How long a name counts as announced. User space keeps names for longer than this.
#define NAME_LIFETIME_NS 20000000000ULL

// A cgroup's path is compared by this hash, taken over its components from the innermost.
#define PATH_HASH_STEP(hash, byte) (((hash) ^ (unsigned char)(byte)) * 0x100000001b3ULL)
