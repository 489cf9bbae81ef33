// Tells why a task sleeps, at the moment that it leaves its CPU.
#pragma once

#include "bpf/common/system_calls.h"
#include "bpf/faults/fault_start.bpf.h"
#include "bpf/sched/sched_evidence.h"

struct system_call {
  long number;
  __u64 arguments[3];
};

#if defined(__TARGET_ARCH_x86)
static __always_inline struct system_call system_call_of(struct task_struct* task, struct task_state* state) {
  if (has_direct_loads()) {
    // The helper that finds them would be 20 ns of each switch. By way of memory, its pointer becomes a
    // number.
    if (!state->user_registers) state->user_registers = user_registers(task);
    struct pt_regs___x86* saved = (void*)*(volatile __u64*)&state->user_registers;
    return (struct system_call){LOAD(saved, orig_ax), {LOAD(saved, di), LOAD(saved, si), LOAD(saved, dx)}};
  }
  struct pt_regs___x86* saved = (void*)user_registers(task);
  return (struct system_call){READ(saved, orig_ax), {READ(saved, di), READ(saved, si), READ(saved, dx)}};
}
#else
static __always_inline struct system_call system_call_of(struct task_struct* task, struct task_state* state) {
#if defined(__TARGET_ARCH_arm64)
  struct pt_regs___aarch64* saved = (void*)user_registers(task);
  return (struct system_call){READ(saved, syscallno),
                              {READ(saved, regs[0]), READ(saved, regs[1]), READ(saved, regs[2])}};
#else
  return (struct system_call){-1};
#endif
}
#endif

enum { SET_LOCK_AND_WAIT = 7, SET_OFD_LOCK_AND_WAIT = 38 };
enum { FUTEX_WAIT = 0, FUTEX_LOCK_PI = 6, FUTEX_LOCK_PI2 = 13, FUTEX_PRIVATE = 128, FUTEX_COMMAND = 127 };

// Condition variables wait for a 2 as well, in musl, so the rest of glibc's mutex has to be there too.
static __always_inline bool is_held_mutex(__u64 address) {
  enum { MOST_PIDS = 1 << 22, MOST_USERS = 1 << 16, KIND_BITS = 0x3ff };
  struct {
    __u32 lock, count, owner, users, kind;
  } mutex = {};
  bpf_probe_read_user(&mutex, sizeof mutex, (void*)address);
  return mutex.owner - 1 < MOST_PIDS && mutex.users - 1 < MOST_USERS && mutex.kind <= KIND_BITS;
}

// Only the running task's memory can be read. Another is taken to do what it did when that was last possible.
static __always_inline bool waits_on_mutex(struct task_state* state, __u64 address, bool is_current) {
  if (is_current) state->waits_on_mutexes = is_held_mutex(address);
  return state->waits_on_mutexes;
}

// For an interruptible sleep.
static __always_inline __u32 kind_of_call(struct task_struct* task, struct task_state* state,
                                          struct system_call call, bool is_current) {
  // An io_uring worker has a copy of the registers of the call that made it.
  if (task->flags & (PROCESS_KERNEL_THREAD | PROCESS_IO_WORKER)) return TIME_SLEEP;
  const __u32 command = call.arguments[1];
  if (call.number == CALL_futex) {
    const __u32 operation = command & FUTEX_COMMAND;
    const bool on_mutex = operation == FUTEX_WAIT ? (__u32)call.arguments[2] == 2 &&
                                                        waits_on_mutex(state, call.arguments[0], is_current)
                                                  : operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
    if (!on_mutex) return TIME_SLEEP;
    state->user_lock = command & FUTEX_PRIVATE ? USER_LOCK_PRIVATE_MUTEX : USER_LOCK_SHARED_MUTEX;
    return TIME_SLEEP_USER_LOCK;
  }
  if (call.number == CALL_flock ||
      (call.number == CALL_fcntl && (command == SET_LOCK_AND_WAIT || command == SET_OFD_LOCK_AND_WAIT))) {
    state->user_lock = USER_LOCK_FILE;
    return TIME_SLEEP_USER_LOCK;
  }
  const bool asynchronous = call.number == CALL_io_getevents || call.number == CALL_io_pgetevents ||
                            call.number == CALL_io_uring_enter;
  return asynchronous ? TIME_SLEEP_ASYNC : TIME_SLEEP;
}

static __always_inline __u32 sleep_kind(struct task_struct* task, struct task_state* state, unsigned int bits,
                                        bool is_current) {
  if (bits & (TASK_STOPPED_OR_TRACED | TASK_FROZEN)) return TIME_STOPPED;
  const bool blocked = is_blocked_state(bits);
  // A vfork parent has this mark too, so that it does not hold up the freezer.
  if (!blocked && bpf_core_field_exists(task->frozen) && BPF_CORE_READ_BITFIELD(task, frozen))
    return TIME_STOPPED;
  heal_reclaim(task, state, !blocked);
  if (is_current) heal_lock_wait(task, state);
  const bool was_open = state->fault_open;
  const struct system_call call = system_call_of(task, state);
  const bool in_fault = (was_open || (int)call.number == -1) && sleeps_in_fault(task, state, bits);
  if (!is_current && !was_open) state->fault_since_ns = 0;

  if (state->lock.address) {
    if (blocked) return TIME_BLOCKED_LOCK;
    const bool awaits_work = state->lock.type == LOCK_SEMAPHORE && task->flags & PROCESS_KERNEL_THREAD;
    return awaits_work ? TIME_SLEEP : TIME_SLEEP_LOCK;
  }
  if (state->reclaim_depth) return blocked ? TIME_BLOCKED_RECLAIM : TIME_SLEEP_RECLAIM;
  // The end of a fault from the kernel is less sure to be seen, so those do not claim an ordinary sleep.
  if ((blocked || state->fault_open == FAULT_FROM_USER) && in_fault)
    return blocked ? TIME_BLOCKED_FAULT : TIME_SLEEP_FAULT;
  const bool in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
  if (!blocked) {
    // An idle io_uring loop sets in_iowait.
    const __u32 kind = kind_of_call(task, state, call, is_current);
    return kind == TIME_SLEEP && in_iowait ? TIME_SLEEP_IO : kind;
  }
  if (in_iowait) return TIME_BLOCKED_IO;
  // The penalty for exceeding memory.high has no tracepoint.
  if (bpf_core_field_exists(task->in_memstall) && BPF_CORE_READ_BITFIELD(task, in_memstall))
    return TIME_BLOCKED_RECLAIM;
  // A wait for a journal commit does not set in_iowait.
  const bool syncs = call.number == CALL_fsync || call.number == CALL_fdatasync;
  return syncs && !(task->flags & PROCESS_KERNEL_THREAD) ? TIME_BLOCKED_IO : TIME_BLOCKED_OTHER;
}
