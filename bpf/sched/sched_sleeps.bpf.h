// Tells why a task sleeps, at the moment that it leaves its CPU.
#pragma once

#include "bpf/faults/fault_start.bpf.h"
#include "bpf/sched/sched_evidence.h"
#include "bpf/tasks/futex_locks.bpf.h"

enum { SET_LOCK_AND_WAIT = 7, SET_OFD_LOCK_AND_WAIT = 38 };

// By the process's global id, the address of its Python interpreter's lock. User space finds those.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, MOST_GILS);
  __type(key, __s32);
  __type(value, __u64);
} gils SEC(".maps");

bool any_gil_is_known = false;

// The enum user_lock plus 1, or 0. Only the running task's memory can be read. Another is taken to do what it
// did when that was last possible.
VERIFIED_ONCE int lock_behind_futex(struct task_state* state, const struct system_call* call, __s32 process,
                                    bool is_current) {
  enum { GIL_BYTES = 208 };
  if (!state || !call) return 0;
  const __u64* gil = any_gil_is_known ? bpf_map_lookup_elem(&gils, &process) : 0;
  if (gil && call->arguments[0] - *gil < GIL_BYTES) return USER_LOCK_GIL + 1;
  const __u32 operation = call->arguments[1] & FUTEX_COMMAND;
  if (!may_be_lock(operation, call->arguments[2])) return 0;
  if (is_current) {
    struct futex_lock lock = {};
    find_futex_lock(&state->slept_lock, call->arguments[0], operation, call->arguments[2], &lock);
    state->waits_on_locks = lock.address != 0;
  }
  if (!state->waits_on_locks && !inherits_priority(operation)) return 0;
  return (call->arguments[1] & FUTEX_PRIVATE ? USER_LOCK_PRIVATE_MUTEX : USER_LOCK_SHARED_MUTEX) + 1;
}

// For an interruptible sleep.
static __always_inline __u32 kind_of_call(struct task_struct* task, struct task_state* state,
                                          struct system_call call, bool is_current) {
  // An io_uring worker has a copy of the registers of the call that made it.
  if (task->flags & (PROCESS_KERNEL_THREAD | PROCESS_IO_WORKER)) return TIME_SLEEP;
  const __u32 command = call.arguments[1];
  if (call.number == CALL_futex) {
    if (!any_gil_is_known && !may_be_lock(command & FUTEX_COMMAND, call.arguments[2])) return TIME_SLEEP;
    const int lock = lock_behind_futex(state, &call, task->tgid, is_current);
    if (!lock) return TIME_SLEEP;
    state->user_lock = lock - 1;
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
  if (!blocked && HAS_FLAG(task, frozen)) return TIME_STOPPED;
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
  const bool in_iowait = HAS_FLAG(task, in_iowait);
  if (!blocked) {
    // An idle io_uring loop sets in_iowait.
    const __u32 kind = kind_of_call(task, state, call, is_current);
    return kind == TIME_SLEEP && in_iowait ? TIME_SLEEP_IO : kind;
  }
  if (in_iowait) return TIME_BLOCKED_IO;
  // The penalty for exceeding memory.high has no tracepoint.
  if (HAS_FLAG(task, in_memstall)) return TIME_BLOCKED_RECLAIM;
  // A wait for a journal commit does not set in_iowait.
  const bool syncs = call.number == CALL_fsync || call.number == CALL_fdatasync;
  return syncs && !(task->flags & PROCESS_KERNEL_THREAD) ? TIME_BLOCKED_IO : TIME_BLOCKED_OTHER;
}
